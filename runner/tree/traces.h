/*
 * Variables and arguments that were worked out from the change before we started. Nobody watched,
 * so what is left are the command in the job's files, and the value among the lines that the change
 * adds.
 */
#pragma once

#include "tree/state.h"

/* Keeps the job's files for the next function, which may run in another process. */
int traces_prepare(const struct worktree *tree, struct error *err);
/* Adds the files that a setting of the command may have come from to the tree's objections. */
void traces_find(struct worktree *tree, const struct command *command);
