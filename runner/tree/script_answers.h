/*
 * Whether a script got an answer from the change. It may act on one without passing it on, by
 * picking among its own values or by leaving one out, so the suite's command cannot tell.
 */
#pragma once

#include "tree/script_use.h"

/* The file of the change that the answer came from, or NULL. */
const char *script_find_answer(const struct script_use *use, struct worktree *tree);
