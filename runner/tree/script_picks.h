/*
 * Whether a script picked its suite's values by what is in no file of the change: a commit's
 * message, or the names in a diff or in a folder. Many look at those to no effect, or to choose
 * tests, so its text must show where the answer goes.
 */
#pragma once

#include "tree/script_use.h"

/* `text` is that of the shells and makes above the suite. Gives a folder, a phrase or NULL. */
const char *script_find_pick(const struct script_use *use, struct worktree *tree, const char *text);
