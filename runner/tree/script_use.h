/* Whether the change had a part in what a script gave a suite, which trunk's tests get too. */
#pragma once

#include "base/lineage.h"
#include "tree/worktree.h"

/* What the script did before it started the suite. The paths are absolute. */
struct script_use {
	struct strvec read;    /* or ran */
	struct strvec started; /* the programs among those */
	struct strvec
		older; /* those that a shell or a captured program found, from before the script */
	struct strvec probed; /* to see whether they exist, and the links that led to any file */
	struct strvec listed;
	struct strvec captured; /* read or run by a program whose output went to a pipe or a file */
	struct strvec sourced;  /* read by a shell or a make above the suite */
	struct strvec git, captured_git; /* its calls, with a word in each line */
	const struct lineage *lineage;   /* the suite's */
	int64_t began;                   /* by file_clock_now; no later than the script */
	bool follows_a_suite;
	const struct command *script, *suite;
	const struct strvec
		*choices; /* the suite's arguments, and the variables that it was given */
};

/* Adds the files through which the change may have chosen them. */
void script_use_judge(const struct script_use *use, struct worktree *tree, struct inputs *inputs);
void script_use_release(struct script_use *use);
