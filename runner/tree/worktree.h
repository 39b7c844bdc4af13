/* A built checkout of the baseline, kept outside the user's checkout for later runs. */
#pragma once

#include "base/command.h"
#include "git/repository.h"

/* The folder of all kept builds has this name, followed by the user's id. */
#define WORKTREES_FOLDER "culprit-trunk-"

struct worktree {
	char *path;
	bool reused;
	int lock;
};

/*
 * Checks out and builds, or finds the kept build. Blocks. `env` is the build's, as it would be in
 * the checkout, and `options` gets the build's output. After a failure there is nothing to release.
 */
int worktree_prepare(struct worktree *worktree, const struct revision *revision, const char *build,
		     const struct strvec *env, const struct command_options *options,
		     struct error *err);
void worktree_release(struct worktree *worktree);
/*
 * Makes `command`, whose cwd is absolute, use the worktree wherever it used the checkout. Fails,
 * saying why, when it would still run something that was built from the change.
 */
int worktree_map_command(const struct worktree *worktree, const struct revision *revision,
			 struct command *command, struct error *err);
