/*
 * A built checkout of the baseline, kept outside the user's checkout for later runs, and all that
 * keeps its runs apart from the change. docs/trunk.md gives the rules.
 */
#pragma once

#include "base/command.h"
#include "base/watch/watch.h"
#include "config/config.h"
#include "config/stacks.h"
#include "model/attempt.h"
#include "tree/patch.h"

/* All of it is borrowed, and outlives the tree. */
struct tree_request {
	const struct revision *revision;
	const struct config *config; /* the change's */
	const struct stacks *stacks;
	const struct strvec *env;     /* the job's, without the configuration's */
	const char *build;            /* --build */
	const char *variant, *leg;    /* a kept build serves only the same */
	const char *scratch;          /* the run's private folder */
	const char *folder;           /* one in there for this tree; it need not exist */
	int64_t tests_began;          /* the change's, by file_clock_now */
	const struct strvec *failing; /* the tests that have failed so far; only for preparing */
};

/*
 * Checks out and builds, or restores the kept build. Blocks. Gives the folder of its slot, which
 * stays locked for as long as this process lives.
 */
int worktree_prepare(const struct tree_request *request, char **slot, struct error *err);
/* The same for a patched tree: checks trunk out the first time, and builds on top of the last. */
int worktree_prepare_patched(const struct tree_request *request, struct patch patch, char **slot,
			     struct error *err);

struct worktree;

/* For a tree that has been prepared, by this process or another. */
int worktree_open(struct worktree **out, const struct tree_request *request, const char *slot,
		  struct error *err);
/* Once its processes are gone, and while it is still locked. Undoes what they wrote elsewhere. */
void worktree_close(struct worktree *worktree);

const char *worktree_path(const struct worktree *worktree);
/* The tree's own culprit.json, or the change's where it has none. */
const struct config *worktree_config(const struct worktree *worktree);
/*
 * Turns `command`, that of the change's `suite`, into the one to run in the tree. *own gets the
 * suite as the tree configures it.
 */
int worktree_map_suite(struct worktree *worktree, const struct suite_config *suite,
		       struct command *command, const struct suite_config **own, struct error *err);

/*
 * Every process of the tree must be started under these, with its channel's path as its unit, and
 * before the next call. What a script made before `suite_began` (or 0) is no work of that suite.
 */
const struct watch_rules *worktree_rules(struct worktree *worktree, int64_t suite_began);
/* Adds what counts against all of the tree's runs, and what that unit (optional) has used so far.
 */
void worktree_inputs(struct worktree *worktree, const char *unit, struct inputs *inputs);
/* It has no build command. */
bool worktree_is_plain(const struct worktree *worktree);
/* An extension that the checkout has built and a plain tree lacks, or NULL. */
const char *worktree_unbuilt_file(const struct worktree *worktree);
/* That unit ran with the change's value of the variable, so nothing that it wrote is trunk's. */
void worktree_note_variable(struct worktree *worktree, const char *unit, const char *name);
/* Adds the error, if the failure is one that tells what the machine lacks. */
void worktree_note_lack(const struct worktree *worktree, const struct cause *cause,
			struct inputs *inputs);
/* One of its processes was killed, and may have left a cache locked or half written. */
void worktree_note_kill(struct worktree *worktree);
/* A test that passed and then fails may be tripping over what it left in the caches. */
void worktree_note_result(struct worktree *worktree, const char *test, struct attempt *attempt);
