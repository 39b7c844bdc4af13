/* The user's repository, read through libgit2 and never changed. */
#pragma once

#include "base/error.h"
#include "config/ci.h"
#include "config/config.h"
#include "model/evidence.h"

struct repository;

struct baseline_query {
	const char *base;        /* trunk's name; NULL: the CI system, then the repository */
	bool base_is_configured; /* not from --base: it yields to the CI system, and may be absent
				  */
	const char *head;        /* --commit */
	const struct ci *ci;
	bool on_trunk; /* --record: compare with the first parent */
};

/*
 * Fills `revision` for the checkout around `dir`. Being outside a repository or finding no baseline
 * is no error, and `base_problem` says why. A --base that names nothing is one,
 * and so is --record outside a repository, in a pull request, with edited files or on a commit that
 * is visibly not on trunk. `dirty` is found out only where the baseline depends on it, as that
 * takes a look at every file. The other functions accept a NULL repository.
 */
int repository_open(struct repository **out, const char *dir, const struct baseline_query *query,
		    struct revision *revision, struct error *err);
void repository_free(struct repository *repository);
/* Whether a tracked file differs from the commit that is checked out. */
bool repository_is_dirty(struct repository *repository);

/* A hash of how the tracked files differ from the commit; 0 when they do not. */
uint64_t repository_edits(struct repository *repository);
/* Appends the tracked files, below the root. */
void repository_files(struct repository *repository, struct strvec *files);

/* Appends the baseline and then its first-parent ancestors, as far as the clone has them. */
void repository_ancestors(struct repository *repository, size_t limit, struct strvec *commits);
/* Appends `commit` and its first-parent ancestors. True if the clone's edge came before the limit.
 */
bool repository_lineage(struct repository *repository, const char *commit, size_t limit,
			struct strvec *commits);
/* Before anything has been asked about the change. */
void repository_move_base(struct repository *repository, const char *base);
/* Whether it edits documents alone. This takes a look at every file. */
bool repository_change_is_prose(struct repository *repository);
/* Whether the commit `older` had the file at the absolute `path`, or `text` (unless NULL) in it,
 * and the baseline does not. */
bool repository_trunk_removed(struct repository *repository, const char *older, const char *path,
			      const char *text);
/* Whether the change edits a file, other than a document, that trunk has edited since `older`. */
bool repository_change_meets_trunks(struct repository *repository, const char *older);
/* Whether the change touches `file` (below the root), or with a `line` above 0, that line of it. */
bool repository_change_touches(struct repository *repository, const char *file, int line);
/*
 * The quarantine list as it stands at the baseline, or else at trunk's tip, then the entries that
 * the change adds. False when the clone has neither, so that entries had to count as added.
 * A configuration from elsewhere applies but for the entries that the change writes into some file.
 */
bool repository_quarantine(struct repository *repository, const struct config *config,
			   struct quarantine_list *out);
