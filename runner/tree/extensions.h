/* Compiled Python modules, for lack of which a plain checkout may take another path. */
#pragma once

#include "tree/worktree.h"

/* Objects to runs in a tree that has no build command, if it needs one. */
void extensions_find_unbuilt(struct worktree *tree);
