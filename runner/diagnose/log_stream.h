/*
 * The inside of the log reader. Ranks and parallel tests interleave their lines, so each writer
 * that a line's prefix names has a stream of its own, which holds the finding that it is in the
 * middle of.
 */
#pragma once

#include "diagnose/findings.h"

enum {
	INNOCENT_SHAPES = 61
};

struct python_trace {
	VEC(struct frame) frames; /* outermost first, as Python prints them */
	bool reading;             /* between "Traceback" and the exception's line */
	bool announced;           /* that first line was there */
	bool wants_source;
	size_t indent;
	uint64_t position;
	/* Processes that print at once, and mostly the same, with no prefix to tell them apart: */
	int overlapping;   /* tracebacks that have begun beside this one */
	struct cause twin; /* the type and frames, outermost first, of the latest to end */
	/* pytest's own format: */
	bool in_entry, in_error_lines;
	size_t error_indent;
	char *function, *source;
};

struct stream {
	char *name;              /* NULL for lines without a prefix */
	struct finding *current; /* later lines may add to it */
	struct finding *earlier; /* the exception that the current one is chained to */
	struct finding *wrapper; /* the exception whose message holds the current one */
	bool directly_caused;    /* "raise ... from", rather than a failure in a handler */
	struct python_trace python;
	char *test;
	bool in_test;
	bool in_account; /* under the heading of a failure that the test framework reports */
	uint64_t test_position;
	uint64_t last_active;  /* a line number */
	uint64_t ignored_line; /* a traceback that starts on this line is harmless */
};

struct log_line {
	struct span text;         /* without colours and prefixes */
	struct span learnt;       /* the prefix just before `text` that no profile knows */
	struct span label, words; /* the parts of that which may name a job or a variant */
	struct span rank;
	struct span file, line; /* where its logger says that it was written */
	bool is_logged;         /* a logger gave it a level */
	bool is_warning;
	bool has_python_word;
	bool is_quoted; /* it followed pytest's "E" */
	uint64_t number, position;
};

/* What is shared by all streams. */
struct log_state {
	struct findings *findings;
	bool is_report;
	struct stream *latest;    /* the last to start a finding */
	struct intvec candidates; /* the patterns whose needles the line holds */
	uint64_t run_position;    /* where the last run of tests began or ended */
	uint64_t step_position;   /* just after the last exit status that ended a step */
	bool in_run, run_failed;
	uint64_t guess_position; /* of the last line that sounded like an error */
	struct sequel guess_sequel;
	size_t lines_weighed;
	uint64_t innocent[INNOCENT_SHAPES]; /* shapes of lines that were weighed, and were no guess
					     */
};

/* log_stream.c */
NEVER_NULL struct finding *stream_new_finding(const struct log_state *state,
					      const struct stream *stream,
					      const struct log_line *line, enum role role,
					      enum cause_kind kind);
/* Makes `finding` the current one. What the stream held is closed, unless it is chained to it. */
void stream_open(struct log_state *state, struct stream *stream, const struct log_line *line,
		 struct finding *finding);
/* Hands what the stream holds to the findings. */
void stream_close(struct log_state *state, struct stream *stream);
/* Folds a chain of exceptions and its wrapper into the current finding. */
void stream_fold(struct log_state *state, struct stream *stream);
/* The next exception was raised while the current one was handled. */
void stream_chain(struct log_state *state, struct stream *stream, bool directly_caused);
/* The next exception is part of the current one's message. */
void stream_nest(struct log_state *state, struct stream *stream);
void stream_release(struct stream *stream);

/* log_python.c */
/* Text that begins one of Python's formats; NULL-ended. */
extern const char *const python_trace_words[];
/* Reads the line if it is part of a traceback. False if it is for the patterns to read. */
bool python_read_line(struct log_state *state, struct stream *stream, struct log_line *line);
/* What a logger or a launcher put before "Traceback", if the line starts one. */
struct span python_traceback_prefix(struct span text);
/* Forgets an unfinished traceback. */
void python_trace_reset(struct python_trace *trace);

/* log_patterns.c */
/* `is_head`: the line is the first of the stream's current finding. */
void patterns_read_line(struct log_state *state, struct stream *stream, const struct log_line *line,
			bool is_head);

/* log_harmless.c */
/* `to_guess`: no format matched it, so vague signs of harmlessness count too. */
bool line_is_harmless(const struct log_state *state, const struct log_line *line, bool to_guess);

/* log_sequel.c */
/* `runs_on`: even a line that is not indented may belong to the message. */
void sequel_start(struct sequel *sequel, const struct log_line *line, bool runs_on);
/* Appends the line to `out` if it goes on with that, or with `before` while that is empty. */
bool sequel_read(struct sequel *sequel, struct stacks *stacks, const struct log_line *line,
		 struct buf *out, struct span before);

/* log_guesses.c */
/* Takes the line if it goes on with the last guess. */
bool guesses_continue(struct log_state *state, const struct log_line *line);
void guesses_read_line(struct log_state *state, const struct log_line *line);

/* log_details.c */
struct line_use {
	bool matched;
	bool wanted;  /* it belongs in the message, even one that has ended */
	bool spent;   /* it must not be added to the message, or has been */
	bool is_head; /* it gave the message its first line */
};
struct line_use details_read_line(struct log_state *state, struct finding *finding,
				  struct span text);

/* log_tests.c */
/* Acts on a line that starts or ends an inner test. */
void tests_read_marker(struct log_state *state, struct stream *stream, const struct log_line *line,
		       const struct pattern *pattern, const struct match *match);
