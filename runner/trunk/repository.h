/* The user's repository, read through libgit2 and never changed. */
#pragma once

#include "base/error.h"
#include "config/ci.h"
#include "config/config.h"
#include "model/evidence.h"

struct repository;

struct baseline_query {
	const char
		*base; /* --base or the configuration; NULL: the CI system, then the repository */
	const char *head; /* --commit */
	const struct ci *ci;
	bool on_trunk; /* --record: compare with the first parent */
};

/*
 * Fills `revision` for the checkout around `dir`. Being outside a repository or finding no baseline
 * is no error: *out may be NULL, and `base_problem` says why. A --base that names nothing is one,
 * and so is --record on a commit that is visibly not on trunk.
 */
int repository_open(struct repository **out, const char *dir, const struct baseline_query *query,
		    struct revision *revision, struct error *err);
void repository_free(struct repository *repository);

/* Appends the baseline and then its first-parent ancestors, as far as the clone has them. */
void repository_ancestors(struct repository *repository, size_t limit, struct strvec *commits);
/* Whether the change touches `file` (below the root), or with a `line` above 0, that line of it. */
bool repository_change_touches(struct repository *repository, const char *file, int line);
/* The quarantine list as it stands at the baseline, then the entries that the change adds. */
void repository_quarantine(struct repository *repository, const struct config *config,
			   struct quarantine_list *out);
