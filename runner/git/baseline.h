/* Choosing the commit to compare with. docs/history.md lists the rules. */
#pragma once

#include "git/git.h"
#include "git/repository.h"

/* Fills all of `revision` but its root and commit, which the caller has set. */
int baseline_choose(const struct checkout *checkout, const struct baseline_query *query,
		    struct revision *revision, struct error *err);
/* The commit at trunk's tip, or NULL. `name` is the configuration's, or NULL. */
char *baseline_trunk_tip(const struct checkout *checkout, const char *name, const struct ci *ci);
/*
 * Fills in the commit that `name` (NULL: HEAD) stands for and its parent, for results that were got
 * elsewhere. Refuses what --record would. A full id needs no repository: `checkout` may be zeroed.
 */
int baseline_trunk_commit(const struct checkout *checkout, const struct baseline_query *query,
			  const char *name, struct revision *revision, struct error *err);
/* Reads `file`, below the root, as `commit` has it. Release `config` whatever the result. */
enum file_lookup config_at_commit(const struct checkout *checkout, const char *commit,
				  const char *file, struct config *config);
/* Such a job never writes trunk's history. */
bool is_pull_request(const struct ci *ci);
