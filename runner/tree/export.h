/* Writing out the files of a commit, with its submodules, as a repository of its own. */
#pragma once

#include "git/git_runner.h"

/*
 * Borrows the objects of the checkout at `root`, which it only reads, and fetches from that
 * checkout's origin what a shallow or partial clone lacks. Uses the git program, since libgit2 runs
 * no filters (LFS) and 1.5 cannot fetch a single commit.
 */
int export_commit(const char *root, const char *commit, const char *target,
		  const struct command_options *options, struct error *err);
/* The same, unless `target` is there already. It is not left half made. */
int export_once(const char *root, const char *commit, const char *target, struct error *err);
