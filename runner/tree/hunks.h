/* The change's hunks, and what trunk's copy knows of them. */
#pragma once

#include "model/diff.h"
#include "tree/worktree.h"

/*
 * Blocks. If trunk was not run, `trunk` is NULL, and it is checked out into `patched_slot`. `began`
 * is the run's start, by file_clock_now.
 */
int hunks_read(const struct revision *revision, const struct worktree *trunk,
	       const char *patched_slot, int64_t began, struct diff *diff, struct error *err);
/* Keeps in the slot which of the tree's files its build has opened, for later runs too. */
int hunks_note_build(const struct worktree *tree, struct error *err);
