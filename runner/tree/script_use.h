/* Whether the change had a part in what a script gave a suite, which trunk's tests get too. */
#pragma once

#include "tree/worktree.h"

/* What the script did before it started the suite. The paths are absolute. */
struct script_use {
	struct strvec read;   /* or ran */
	struct strvec probed; /* to see whether they exist */
	struct strvec listed;
	const struct command *script;
	const struct strvec
		*choices; /* the suite's arguments, and the variables that it was given */
};

/* Adds the files through which the change may have chosen them. */
void script_use_judge(const struct script_use *use, struct worktree *tree, struct inputs *inputs);
void script_use_release(struct script_use *use);
