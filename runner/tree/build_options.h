/* A trunk that was configured otherwise than the change may fail for that reason alone. */
#pragma once

#include "tree/worktree.h"

/* Objects to each option that differs between a build folder of the tree and the change's. */
void build_options_compare(struct worktree *tree);
