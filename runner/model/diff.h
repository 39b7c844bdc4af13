/* How the checkout differs from trunk, hunk by hunk, and which hunks were found guilty. */
#pragma once

#include "base/shape.h"

/* Lines of a file that the change touches, in the change's numbering. */
struct hunk {
	char *file;
	int first_line, last_line; /* for a deletion, the lines on either side */
	bool removes_file;
};
extern const struct shape hunk_shape;

struct hunk_list {
	struct hunk *items;
	size_t len, cap;
};
void hunk_list_add(struct hunk_list *list, const struct hunk *hunk);

/* A function at the top level of a file. Zeroed for none. */
struct definition {
	char *head; /* its decorators, type and name */
	int first_line, last_line;
};

/* A hunk, with what it takes to apply it. */
struct edit {
	struct hunk hunk;
	int old_skip, old_count; /* lines before it and in it, on trunk */
	int new_skip, new_count;
	char *old_file;                /* of a renamed file, whose first edit is the move */
	struct definition within;      /* the function in whose body it lies */
	bool whole;                    /* the file is new, gone, binary or of another mode */
	bool unindented;               /* so is a line that it adds or removes */
	char *old_commit, *new_commit; /* of a submodule */
	bool opened;                   /* trunk's build or runs opened its file */
	bool inert;                    /* they did not, and it is no code: prose, an empty module */
};

struct diff {
	VEC(struct edit) edits; /* by file, and then by line */
	bool has_strays;        /* the checkout may differ from trunk's copy in more than these */
};
extern const struct shape diff_shape;
/* How many edits from that position on are of one file. */
size_t diff_edits_of_file(const struct diff *diff, size_t first);

enum trial_result {
	TRIAL_UNRESOLVED, /* it did not build or run, or failed in another way */
	TRIAL_PASSED,
	TRIAL_FAILED,
};

/* One run of a test in a patched tree. It is no attempt, so no verdict can see it. */
struct patch_trial {
	int tree;
	enum trial_result result;
	double duration; /* with its build */
	char *note;      /* why it is unresolved */
};

/* What came of searching the diff for the cause of one failure. */
struct blame {
	int test;
	struct hunk_list hunks; /* without these the test passes; empty when none were found */
	VEC(struct patch_trial) trials;
	bool out_of_time;
	char *build; /* then, the command that builds a tree; may be NULL */
};
extern const struct shape blame_shape;

bool file_is_prose(const char *path);
