/*
 * A test runner that is described in JSON: configs/runners, and "runners" in culprit.json.
 * docs/contributing/runners.md explains each key, and configs/schemas/runner.schema.json must list
 * the same.
 */
#pragma once

#include "config/config_values.h"
#include "config/regex.h"
#include "model/attempt.h"

enum flag_use {
	FLAG_KEPT,
	FLAG_DROPPED,
	FLAG_REFUSED,
	FLAG_RESULT_FILE, /* only the first process gets it */
	FLAG_THREADS,     /* dropped where tests must run one after another */
	FLAG_SELECTS,     /* the listing applies it; our own selection replaces it */
	FLAG_SHARDS,      /* likewise, and trunk is listed without it */
	FLAG_NARROWS,     /* it selects, but the listing does not show that */
	FLAG_INCLUDES,    /* its value is an expression for the names to run */
	FLAG_EXCLUDES,
	FLAG_STOPS, /* its value is the number of failures to stop after */
};

struct flag_rule {
	struct strvec names;
	bool value;
	struct regex match; /* optional: the rule holds only for such values */
	enum flag_use use;
	char *reason;
	char *variable; /* of the environment, which stands for the flag */
	char *as;       /* the placeholder that gets its value */
	char *fallback; /* that placeholder's value without the flag */
	bool any_case;
};

enum line_meaning {
	LINE_NOTHING,
	LINE_SECTION,
	LINE_ENTER,
	LINE_LEAVE,
	/* In a listing. */
	LINE_TEST,
	LINE_DISABLED,
	LINE_FOLDER,
	LINE_RESTART,
	/* In a run. */
	LINE_START,
	LINE_END,
	LINE_CHECK,
	LINE_FAILURE,
	LINE_SKIP,
	LINE_BLOCKED,
	LINE_ACCOUNT,
	LINE_ACCOUNT_END,
	LINE_SECTION_END,
	LINE_SECTION_FAILED,
	LINE_DIED,
};

struct line_rule {
	struct regex match;
	enum line_meaning means;
	char *name, *shown, *id, *outcome; /* templates of the expression's groups */
	struct strvec select;              /* in place of the description's */
};

struct line_rules {
	struct line_rule *items;
	size_t len, cap;
};

struct outcome_name {
	char *name;
	enum ending ending;
};

struct outcome_names {
	struct outcome_name *items;
	size_t len, cap;
};

struct file_copy {
	char *from, *to;
};

struct refusal {
	char *when, *reason;
};

struct program_mark {
	char *section, *text;
	bool cxx;
};

struct described_list {
	struct strvec words;
	struct line_rules lines;
	double timeout;
};

struct described_events {
	char *test_ends, *test_fails; /* texts that the fence looks for */
};

struct described_run {
	struct strvec words, first_words, serial_words;
	struct line_rules lines;
	struct described_events events;
};

struct described_report {
	char *file, *tests, *name, *outcome, *seconds, *status;
	struct strvec output;
	struct regex status_match;
};

struct described_steps {
	struct regex in_file, reached, joins, started;
};

struct described_summary {
	char *passed, *failed;
	bool on_stderr;
};

enum process_model {
	TESTS_IN_TURN,
	TESTS_ON_THREADS,
	TESTS_IN_CHILDREN
};

struct description {
	char *name;
	struct strvec programs, subcommands;
	VEC(struct program_mark) marks;
	enum process_model tests_run;
	struct strvec env;
	char *options_variable;
	VEC(struct flag_rule) flags;
	bool operands_select;
	VEC(struct refusal) refusals;
	char *separator;
	struct described_list list;
	struct described_run run;
	struct strvec select, deselect;
	struct described_report report;
	struct described_steps steps;
	struct outcome_names outcomes;
	VEC(struct file_copy) copies;
	struct intvec failure_statuses;
	struct described_summary summary;

	json_t *json;
	void *framework; /* the plugin's, made when it is first chosen; one block of the heap */
};

struct descriptions {
	struct description *items;
	size_t len, cap;
};

/* struct descriptions, from an array of objects and of paths to files. */
extern const struct value_type descriptions_value;

/* Those of configs/runners. They are read once, and live as long as the process. */
const struct descriptions *descriptions_shipped(void);

/* The length of the placeholder that starts `text`, such as {name}, {?name} or {!name}; or 0. */
size_t placeholder_length(const char *text, struct span *name);
