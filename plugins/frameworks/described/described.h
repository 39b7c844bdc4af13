/* The plugin for every runner that a description in JSON stands for; see
 * docs/contributing/runners.md. */
#pragma once

#include "frameworks/native/native.h"

#include "base/strmap.h"
#include "config/description.h"

/* described.c */
const struct framework *described_framework(const struct description *description);

/* options.c: the user's command, read by the description's flags. */
struct described_word {
	char *text;
	enum flag_use use;
	bool after_dashes;
};

struct name_filter {
	struct regex regex;
	bool excludes;
};

struct described_options {
	VEC(struct described_word) words;
	struct strvec values; /* of the placeholders, as NAME=VALUE */
	VEC(struct name_filter) filters;
	int stop_after;
	bool has_dashes;
	bool narrowed; /* some listed tests may not be selected */
	bool wants_files;
};

bool described_recognises(const struct description *description, const struct command *command);
/* As framework_deciding_words. */
int described_deciding_words(const struct description *description, const struct command *command);
int described_options_read(struct described_options *options, const struct description *description,
			   const struct suite_setup *setup, struct error *err);
void described_options_release(struct described_options *options);

struct described_test {
	char *key;         /* as the runner reports it */
	struct strvec ids; /* as it is selected; a name that is listed twice is one test */
	const struct strvec *select; /* the words that do so */
	char *file;                  /* as in the listing */
	int section;
	int expected_failures;
	bool disabled;

	/* What the first pass has learnt. */
	bool failed, surely_selected;
	struct described_result *withheld; /* a failure that was seen, but not in full */
};

struct described_folder {
	char *module, *path;
};

struct described_suite {
	const struct description *description;
	const struct suite_setup *setup;
	struct described_options options;
	VEC(struct described_test) tests; /* as in the listing */
	struct strmap by_key;
	struct strvec sections;
	VEC(struct described_folder) folders;
	size_t enabled;
	bool begun;   /* the first process has been started */
	bool careful; /* one has died, and no test could be named for it */
};

/* words.c */
/* NULL when a placeholder's condition is not met. */
char *template_fill(const char *template, const struct strvec *values);
struct wording {
	unsigned dropped;            /* a bit for each use of the user's words to leave out */
	struct strvec before, after; /* our words, on each side of -- */
};
void wording_add(struct wording *wording, const struct strvec *templates,
		 const struct strvec *values);
void wording_add_ids(struct wording *wording, const struct described_suite *suite,
		     const struct strvec *templates, const struct intvec *tests);
/* Gives the command its words and variables, and releases `wording`. */
void wording_apply(struct wording *wording, const struct described_suite *suite,
		   struct command *command);

/* lines.c: one line of a listing or a run, and the sections around it. */
struct line_reader {
	const struct description *description;
	struct strvec path;
	const struct line_rule *rule; /* that matched last */
	struct match match;
};

/* `meanings` has a bit for each that may match. */
bool line_match(struct line_reader *reader, const struct line_rules *rules, unsigned meanings,
		struct span line);
/* Follows a line that means section, enter or leave. */
void line_move(struct line_reader *reader);
/* `template` may be NULL for {test}. Empty if the line names nothing. */
char *line_fill(const struct line_reader *reader, const char *template);
/* The same, after the names of the sections. */
char *line_full_name(const struct line_reader *reader, const char *template);
char *line_section(const struct line_reader *reader);
int line_number(const struct line_reader *reader, enum group group);
/* Any word that the description does not know is a failure. */
enum ending described_outcome(const struct description *description, const char *word);

/* list.c */
int described_list(struct described_suite *suite, struct listing *listing, struct buf *output,
		   struct error *err);

/* steps.c: from a failed test's output. */
bool described_left_steps_out(const struct described_suite *suite, int test, struct span output);

/* results.c: what one process has said of each test, until that is enough for its events. */
struct described_result {
	enum ending ending; /* the worst so far */
	struct buf text, output;
	double seconds;
	int wait_status; /* of its own process */
	int reports, records,
		checks; /* counts: of its ends, of those in the report, of its failed checks */
	bool wanted, announced, concluded;
};

enum {
	TEST_NONE = -1,
	TEST_UNLISTED = -2
};

struct described_process {
	struct described_suite *suite;
	const struct batch *batch;
	struct sink *sink;
	struct strvec values;
	struct intvec tests;              /* the part of the batch that it runs */
	struct described_result *results; /* by position */
	bool first;                       /* it writes the user's result files */
	bool serial;                      /* a test that has started is the only one running */
	bool narrowed;                    /* the user's flags may leave some of `tests` out */
	bool any_failure, any_report, any_suspect, failed_at_exit, has_read_report;
	struct buf rest;    /* the end of the output that is no test's */
	struct buf notices; /* of drivers inside its tests; they do not say inside which */

	/* follow.c */
	struct line_reader reader;
	struct buf partial_line;
	int events;     /* a descriptor, or -1 */
	int current;    /* the test that has started and not ended */
	int crashed;    /* the test in which a section's program died */
	char *unlisted; /* the name of `current` or `account`, when it is TEST_UNLISTED */
	int account;    /* the test that the next lines are about */
	bool in_account, in_failure;
	struct buf stray; /* a failure outside the listed tests */
	struct {
		bool failed, died, explained;
		int wait_status;
	} section;
};

void result_note(struct described_process *process, int test, enum ending ending);
void result_announce(struct described_process *process, int test);
/* Emits its END, if all its reports are in. With `wait`, a failure waits for its account. */
void result_conclude(struct described_process *process, int test, bool wait);
void result_emit_entry(struct described_process *process, const char *name, struct span text,
		       const struct intvec *suspects);
/* The process is gone. Accounts for all its tests. */
void results_finish(struct described_process *process, int wait_status, bool stopped);
void result_add_text(struct buf *text, struct span line);
void result_release(struct described_result *result);

/* follow.c */
void follow_bytes(struct described_process *process, struct span bytes);
void follow_finish(struct described_process *process, bool stopped);

/* report.c */
void report_read(struct described_process *process);
void report_copy_files(const struct described_process *process);

/* process.c */
int described_start(void **out, void *data, const struct batch *batch, struct command *command,
		    struct sink *sink, struct error *err);
void described_output(void *data, struct span bytes);
void described_message(void *data, const struct message *message);
void described_readable(void *data, int fd);
int described_crash_status(void *data, int wait_status);
void described_finish(void *data, int wait_status, bool stopped);
