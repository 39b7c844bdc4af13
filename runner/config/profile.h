/* A stack profile, as docs/contributing/stacks.md describes it. */
#pragma once

#include "config/regex.h"
#include "model/attempt.h"

enum merge_rule {
	MERGE_REPLACE,
	MERGE_KEEP,
	MERGE_COMMA_LIST,
	MERGE_SPACE_LIST,
	MERGE_FLAG_LIST, /* a space list, unless the user's value names a file of flags */
	MERGE_REMOVE,    /* takes the entry out of a comma list */
};

struct debug_switch {
	unsigned classes;
	char *variable, *value;
	enum merge_rule merge;
	char *unless_set; /* another variable, which this one would clash with */
	char *if_holds;   /* text that the user's value must hold */
	char *downloads;  /* a folder inside the moved cache that stays the user's */
	bool dropped;
};

struct seed_variable {
	char *variable;
	int64_t min, max;
	char *means_random; /* a value that leaves the choice to each process */
};

struct gpu_status {
	int code; /* the CUresult */
	struct strvec names;
	char *text;
	enum cause_kind kind;
	bool sticky;
	bool follow_on;
};

enum role {
	/* These report a failure; a later one is better evidence of the root. */
	ROLE_EXIT = 1,
	ROLE_HINT,
	ROLE_WRAPPER,
	ROLE_FOLLOW_ON,
	ROLE_ERROR,
	ROLE_FATAL,
	ROLE_STICKY,
	ROLE_DUMP,
	ROLE_FAULT,
	ROLE_SANITIZER,
	/* These say something about other lines. */
	ROLE_HARMLESS,
	ROLE_DETAIL,
	ROLE_FRAME,
	ROLE_END,
	ROLE_STACK,
	ROLE_ACTIVITY,
	ROLE_TEST_START,
	ROLE_TEST_PASSED,
	ROLE_TEST_FAILED,
	ROLE_RUN_START,
	ROLE_RUN_PASSED,
	ROLE_GUESS,
};

/* How far a message goes on after its first line. */
enum extent {
	EXTENT_LINE,
	EXTENT_INDENTED,
	EXTENT_PARAGRAPH,
	EXTENT_BLOCK, /* until a line with the role "end" */
};

enum pattern_flag {
	PATTERN_MASKED = 1 << 0,
	PATTERN_VAGUE = 1 << 1,
	PATTERN_PRECISE = 1 << 2,
	PATTERN_THROWN = 1 << 3,
	PATTERN_KEEP = 1 << 4,
	PATTERN_HEADLINE = 1 << 5,
	PATTERN_PART = 1 << 6,
	PATTERN_DEVICE = 1 << 7,
	PATTERN_PYTHON = 1 << 8,
	PATTERN_CURRENT = 1 << 9,
	PATTERN_ADVICE = 1 << 10,
	PATTERN_FREE_TEXT = 1 << 11,
	PATTERN_STOPPED = 1 << 12,
	PATTERN_SHOWN = 1 << 13, /* it explains a log, and no compared cause is made with it */
};

struct pattern {
	struct regex match;
	struct strvec needles;
	enum role role;
	enum cause_kind kind;
	unsigned flags;
	enum extent extent;
	char *opens;  /* names the block that the line starts */
	char *inside; /* it applies only in blocks whose name starts so */
};

/* An otherwise plain exception that passed through this file is of this kind. */
struct origin {
	char *path;
	enum cause_kind kind;
};

struct profile {
	int version;
	char *name;
	VEC(struct debug_switch) switches;
	struct regex_list rejections;
	VEC(struct seed_variable) seeds;
	struct strvec variables, selectors, incidentals, machine_variables, search_paths;
	VEC(struct gpu_status) statuses;
	struct regex_list prefixes;
	VEC(struct pattern) patterns;
	VEC(struct origin) origins;
	struct regex_list memory_skips, dependency_skips, bare_reports;
	struct regex_list wrappers, places, continuations, breaks;
	struct strvec framework_paths, framework_functions;
};

/* Checks `json` and appends its lists to those of `all`. Compiles expressions only if asked. */
int profile_add(struct profile *all, const json_t *json, bool compile, struct error *err);
void profile_release(struct profile *profile);
