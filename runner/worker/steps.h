/* The orders that are errands, such as building a tree, reading the diff or writing result files.
 */
#pragma once

#include "schedule/order.h"
#include "worker/errand.h"
#include "worker/target.h"

struct step_run {
	struct order order;
	struct host *host;
	struct target *target; /* NULL for a build */
	struct errand *errand; /* a build's names the tree's folder, and holds it while it lives */
	struct tree_request request; /* for a build, with the folder in it, and what it has made */
	char *folder;
	struct worktree *worktree;
	const struct worktree *trunk; /* for reading the diff; may be NULL */
	bool interrupted;             /* the run was, before it began */
	bool done;
};

/* Takes over `order`. */
NEVER_NULL struct step_run *step_start(struct host *host, struct target *target,
				       const struct worktree *trunk, struct order order);
/* Answers the order once the errand is over. */
void step_tick(struct step_run *step);
void step_cancel(struct step_run *step);
void step_free(struct step_run *step);
