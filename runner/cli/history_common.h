/* What the history commands and bisect share. */
#pragma once

#include "cli/cli.h"
#include "git/git.h"
#include "git/repository.h"
#include "history/survey.h"

/* One struct serves them all; each command lists the options that it takes. */
struct history_options {
	const char *history, *config, *base;
	const char *suite, *variant, *platform;
	int commits;
	const char *commit;
	const char *remote;
	double timeout;
	const char *out;
	const char *build;
	bool run;
};

// clang-format off
#define HISTORY_OPTION(name, type, value, help) \
	{#name, 0, OPTION_##type, offsetof(struct history_options, name), value, help, NULL}
#define HISTORY_FILE_OPTIONS \
	HISTORY_OPTION(history, TEXT, "FILE", "the history file (default: culprit.json's, or .culprit/history.db)"), \
	HISTORY_OPTION(config, TEXT, "FILE", "the configuration (default: the nearest culprit.json)")
#define HISTORY_SERIES_OPTIONS \
	HISTORY_OPTION(suite, TEXT, "NAME", "only this suite; wildcards allowed"), \
	HISTORY_OPTION(variant, TEXT, "NAME", "only this variant"), \
	HISTORY_OPTION(platform, TEXT, "NAME", "only this platform")
#define HISTORY_SURVEY_OPTIONS \
	HISTORY_OPTION(commits, COUNT, "N", "look at the last N recorded commits (default 100)"), \
	HISTORY_SERIES_OPTIONS, HISTORY_FILE_OPTIONS
// clang-format on

struct history_context {
	const struct history_options *options;
	struct config config;
	struct strvec env;
	struct ci ci;
	struct checkout checkout; /* zeroed outside a repository */
	char *path;
	struct history *history;
};

/* Must be closed whatever the result. */
int history_context_load(struct history_context *context, const struct history_options *options,
			 struct error *err);
/* Unless `creating`, a missing file is an error. */
int history_context_open(struct history_context *context, bool creating, struct error *err);
void history_context_close(struct history_context *context);

/* Opens the history and surveys the last `commits` of it, unless --commits says otherwise. */
int history_context_survey(struct history_context *context, const char *test, size_t commits,
			   void (*visit)(void *state, struct survey *survey), void *state,
			   struct error *err);
int history_no_such_test(struct history_context *context, const char *test, struct error *err);
/* `wanted` is the name of the only operand, or NULL when there must be none. */
int history_check_operands(const struct operands *operands, const char *wanted, struct error *err);
/* Prints text that holds stored names, so that neither a terminal nor a CI system acts on it. */
void history_print(const struct buf *text);
/* Appends a line that names the survey's test and its series. */
void history_put_heading(struct buf *out, const struct survey *survey);

extern const struct cli_command history_push_command, history_pull_command, history_import_command,
	history_flaky_command, history_show_command, history_page_command, history_plan_command;
