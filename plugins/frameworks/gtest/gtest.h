/* The parts of the GoogleTest plugin. */
#pragma once

#include "frameworks/native/native.h"

#include "base/strmap.h"

/* What the command's flags and variables ask for, where the plugin has to provide it itself. */
struct gtest_options {
	struct strvec argv; /* less those flags */
	char *output;       /* as in --gtest_output */
	bool run_disabled, fail_fast;
	int shard, shards;
};

int gtest_options_read(struct gtest_options *options, const struct suite_setup *setup,
		       struct error *err);
/* Takes those flags and variables out of a copy of the command. */
void gtest_options_apply(const struct gtest_options *options, struct command *command);
/* The first flag that GoogleTest 1.12 does not know, or NULL. */
const char *gtest_options_unknown(const struct gtest_options *options);
void gtest_options_release(struct gtest_options *options);

struct gtest_case {
	char *name;    /* the listing's, when it has a position there */
	int suite_len; /* the part before the dot */
	int position;  /* in the listing; -1 in another shard */
	int next_twin; /* the next case of the same name, or -1 */
	bool has_twin;
	bool disabled;
	struct gtest_details *details; /* only when the command asks for a result file */
};

struct gtest_details {
	struct strvec attributes, properties; /* names and values in turn */
	char *failures;
};

struct gtest_suite {
	const struct suite_setup *setup;
	struct gtest_options options;
	bool takes_flags; /* otherwise a wrapper stands in the way, and the fence adds them */
	bool complete;    /* no filter, the program's own included, hides a case */
	char *program;    /* the name of its file */
	VEC(struct gtest_case) cases;
	VEC(struct gtest_case) entries; /* failures outside the tests, for the result file */
	struct intvec listed;           /* by position: the case */
	struct intvec sorted; /* the cases that are not disabled, by length and then name */
	struct strmap by_name;
};

/* list.c */
int gtest_list(struct gtest_suite *suite, struct listing *listing, struct buf *output,
	       struct error *err);
/* Gives the flags to the program, wherever it stands in the command. */
void gtest_pass_flags(const struct gtest_suite *suite, struct command *command,
		      const struct strvec *flags);

#define GTEST_FILTER_SPECIALS ":-*?\n\r"
/* filter.c: call this once the cases are listed. */
void gtest_filter_prepare(struct gtest_suite *suite);
/* Leaves `filter` empty when the command selects these cases as it stands. */
void gtest_filter(const struct gtest_suite *suite, const bool *wanted, struct buf *filter);
/* Appends a pattern that matches the name. */
void gtest_filter_add(struct buf *filter, struct span name);

/* results.c */
/* Counts a name's appearances in `seen` (one for each case), and gives the case or -1. */
int gtest_next_case(const struct gtest_suite *suite, const char *name, bool *seen);
/* Reads the XML files in `folder`. `endings` has one for each case; a failure wins. */
void gtest_read_results(struct gtest_suite *suite, const char *folder, enum ending *endings,
			bool keep_details);
/*
 * Writes the file that `output` (optional) names as --gtest_output would: for the test at position
 * `only`, from one result, or with -1 for them all.
 */
int gtest_write_results(const struct gtest_suite *suite, const char *output, int only,
			const struct first_result *results, struct error *err);
