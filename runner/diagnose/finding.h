/* One thing that a log reports: an error with its message and frames, a stack, or a failed test. */
#pragma once

#include "config/stacks_patterns.h"

enum {
	MOST_FRAMES = 100,
	MOST_VALUES = 16,
	WORD_SLOTS = 32
};

/* What the text was written in, so that paths and signatures do not depend on it. */
struct revision;

struct log_context {
	struct stacks *stacks;
	const char *root, *cwd; /* either may be NULL */
	bool opaque;
	bool explaining; /* nothing will be compared, so the cause may show what is only likely */
	const struct revision *revision; /* may be NULL */
};

/* How far a message may still go on. */
struct sequel {
	int lines_left, plain_lines;
	bool runs_on, is_logged;
};

/* What is known of a finding beside its message. None of it is compared. */
struct shown {
	struct buf
		sequel; /* the lines that probably go on with the message, each after a newline */
	struct buf dropped; /* the start of what its lines said outside the message */
	struct buf outcome; /* a last line about the wrapper that gave way to it */
	struct sequel reach;
	char *prefix; /* a learnt one, with which its message starts */
	char *file;   /* where its logger says that it was written */
	int line;
	uint64_t end;            /* the position of its last line */
	uint64_t interrupted_at; /* that of another finding, which began where its sequel would */
};

static inline bool pattern_is_in_use(const struct pattern *pattern,
				     const struct log_context *context)
{
	return context->explaining || !(pattern->flags & PATTERN_SHOWN);
}

struct finding {
	struct cause cause; /* its message and marks stay empty until the root is chosen */
	enum role role;
	unsigned flags;    /* those of the patterns that matched */
	int strength;      /* of the line that gave it its kind */
	uint64_t position; /* in the log */
	const struct gpu_status *status;
	char *test;   /* the inner test during which it was printed */
	char *stream; /* the process that printed it, when lines say so */
	/* A learnt prefix may name a variant. Its label must be equal, and its words must agree. */
	char *label, *prefix_words;
	char *function;      /* in which its check stands, where the message says so */
	bool is_failed_test; /* it only names an inner test that failed; its role is that of an exit
			      */
	bool from_report, in_python, in_passed_test, only_a_warning;
	bool has_interpreter_stack; /* its native frames are those of a Python process that crashed
				     */

	struct buf message;
	struct buf said;            /* all that went into the message, as far as it is compared */
	struct strvec repeats;      /* what the first few repeats said instead */
	struct buf check;           /* the source text of what failed */
	struct strvec parts;        /* the normalised errors that it aggregates */
	uint64_t rest_hash;         /* of what the message holds beyond its first line */
	uint64_t words[WORD_SLOTS]; /* a hashed set of the words in its dumps and diffs of values */
	double first_values[MOST_VALUES]; /* the first operand: a number, or the start of a list */
	int first_value_count;
	int length_order; /* -1 or 1 if it compared lists of different lengths */
	bool has_error, saw_nan, saw_infinity;
	struct failure_mark mark;
	uint64_t identity; /* a hash of the mark */
	struct shown shown;

	/* While its lines are being read: */
	const char *block;
	enum extent extent;
	bool delimited; /* its end is certain, as with pytest's E lines */
	bool wants_headline, frames_started, frames_ended;
	int line_count, part_count;
};

NEVER_NULL struct finding *finding_new(enum role role, enum cause_kind kind, uint64_t position);
void finding_free(struct finding *finding);

struct span finding_headline(const struct finding *finding);
struct span finding_message_after_type(const struct finding *finding);
struct span finding_said_after_type(const struct finding *finding, struct span text);
bool finding_announces_more(const struct finding *finding);
/* False if the line, as it stands, cannot go on with the message. */
bool finding_may_take(const struct finding *finding, struct span line);
/* Appends the message as people should read it. */
void finding_show(struct buf *out, const struct finding *finding);
/* Adds a line at the end of the message, or makes it the first. */
void finding_add_line(struct finding *finding, const struct log_context *context, struct span line,
		      bool in_front);
/* Takes the places, names and numbers that a pattern captured, keeping those that it has. */
void finding_take_groups(struct finding *finding, const struct match *match);
/* Whether it is a failed check, whose text may quote errors that did not happen. */
bool finding_is_check(const struct finding *finding);
/* Whether it is an error on the GPU that host code notices only later. */
bool finding_is_gpu_fault(const struct finding *finding);
/* Whether the GPU itself says what faulted. Where the host noticed is then a matter of timing. */
bool finding_is_known_from_device(const struct finding *finding);

/* A copy of the trimmed text, cut to a length fit for a name; NULL if nothing is left. */
char *name_from(struct span text);
/* The number that starts the text, or 0. */
int line_number_from(struct span text);
