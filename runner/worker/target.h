/* A suite as it stands in one tree. */
#pragma once

#include "base/inventory.h"
#include "diagnose/failure.h"
#include "exec/launcher.h"
#include "worker/host.h"

struct target {
	struct host *host;
	const struct suite_spec *spec;
	int tree;
	struct command command; /* as it runs in that tree, without its launcher */
	struct launcher launcher;
	struct suite_setup setup;
	struct listed_suite tests;
	char *scratch;
	struct buf output; /* of its first pass, until the script that started it is answered */
	VEC(struct process *) set_ups; /* ended, but their daemons serve the tests */
	bool opened;                   /* by its framework */
	char *recipe; /* if it is not forkable: what its agent can import before a fork. May be NULL
		       */
	size_t first_failures;
	int64_t tests_began; /* what a file would be dated that its first worker made at once */
	struct inventory *before; /* the files as its first pass found them; may be empty */

	/* In another tree than the change: */
	struct worktree *worktree;
	const struct target *in_change;
	struct suite_spec own_spec;   /* as that tree configures it; `tests` goes by this */
	struct inputs listing_inputs; /* of the programs that said what to run */
	struct blind_spots collection_errors;
};

/* `worktree` is NULL for the change. */
int target_new(struct target **out, struct host *host, const struct suite_spec *spec, int tree,
	       struct worktree *worktree, struct error *err);
void target_free(struct target *target);
/* A file that the framework named, relative to the root where it is inside. May give NULL. */
char *target_file_name(const struct target *target, const char *file);
/* The cause of a failure that happened there. */
NEVER_NULL struct cause *target_cause(const struct target *target, struct failure failure);
/* The first line of that cause, in quotes. */
NEVER_NULL char *target_quote_cause(const struct target *target, struct span report,
				    struct span output);

/* How a command of the target is started, under a watcher where its tree needs one. */
struct keeper_job target_job(const struct target *target, const struct command *command,
			     const struct process *process);
/* Adds what the unit (optional) has used so far, and what the listing did. Not for the change. */
void target_inputs(const struct target *target, const char *unit, struct inputs *inputs);
