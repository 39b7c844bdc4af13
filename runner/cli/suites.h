/* The options that say which tests are meant, shared by run, list, stress and repro. */
#pragma once

#include "cli/cli.h"
#include "frameworks/frameworks.h"
#include "session/session.h"

struct suite_options {
	const char *config;
	struct strvec suites;
	const char *framework;
	double timeout;
};

struct filter_options {
	struct strvec filters, excludes;
	const char *shard, *plan;
	const char *history;
};

// clang-format off
#define SUITE_OPTIONS(at) \
	{"suite", 0, OPTION_LIST, (at) + offsetof(struct suite_options, suites), "NAME", "names COMMAND's suite in reports and history; without COMMAND, chooses suites of culprit.json", NULL}, \
	{"framework", 0, OPTION_TEXT, (at) + offsetof(struct suite_options, framework), "NAME", "pytest, unittest, ctest, gtest, catch2, doctest, boost, cargo, lit, meson, a runner of culprit.json, or command to treat all of COMMAND as one test (default: recognised from COMMAND)", framework_names, true}, \
	{"config", 0, OPTION_TEXT, (at) + offsetof(struct suite_options, config), "FILE", "the configuration (default: the nearest culprit.json)", NULL}, \
	{"timeout", 0, OPTION_SECONDS, (at) + offsetof(struct suite_options, timeout), "SECONDS", "per test; also 90s, 5m or 2h (default: 30 minutes; none for a one-test command)", NULL}

#define SHARE_PROCESS_OPTION(at) \
	{"share-process", 0, OPTION_FLAG, (at), NULL, "let CTest entries of one GoogleTest program run in one process: faster, but a case may then rely on an earlier one", NULL}

#define FILTER_OPTIONS(at) \
	{"filter", 0, OPTION_LIST, (at) + offsetof(struct filter_options, filters), "PATTERN", "only tests whose whole name matches; * and ? are wildcards", NULL}, \
	{"exclude", 0, OPTION_LIST, (at) + offsetof(struct filter_options, excludes), "PATTERN", "leave out the tests that match", NULL}, \
	{"shard", 0, OPTION_TEXT, (at) + offsetof(struct filter_options, shard), "I/N", "only part I of N, counting from 1", NULL}, \
	{"plan", 0, OPTION_TEXT, (at) + offsetof(struct filter_options, plan), "FILE", "balance the shards by the durations in FILE, from culprit history plan (default: by name)", NULL}, \
	{"history", 0, OPTION_TEXT, (at) + offsetof(struct filter_options, history), "FILE", "the history file (default: culprit.json's, or .culprit/history.db)", NULL}
// clang-format on

extern const char *const sanitizer_names[];

/* What a session's options borrow. It must not move once it is open. */
struct invocation {
	struct config config;
	struct ci ci;
	struct suite_config
		given; /* the suite of the command line; shares a configured one's lists */
	char *given_name;
	struct strvec given_env;
	json_t *durations;
	struct session_options session;
};

/* Release it whatever the result. */
int invocation_open(struct invocation *invocation, const struct suite_options *options,
		    const struct strvec *command, struct error *err);
int invocation_filter(struct invocation *invocation, const struct filter_options *options,
		      struct error *err);
void invocation_release(struct invocation *invocation);

/* "4" or "auto"; NULL gives 0. */
int parse_jobs(const char *text, int *jobs, struct error *err);
/* Adds the tool of this name, if any, and the switches that it needs in order to see anything. */
void method_add_tool(struct method *method, const char *name);
