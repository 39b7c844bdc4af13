/* A series of recorded runs, commit by commit. Loading runs inside a database transaction. */
#pragma once

#include "history/records.h"

struct recorded_commit {
	VEC(struct stored_run) runs; /* never empty */
};

struct timeline {
	struct recorded_commit *items; /* oldest first */
	size_t len, cap;
};

/* Appends the commit if the series has a run of it. */
bool timeline_append(struct timeline *timeline, struct history *history,
		     const struct series_key *series, const char *commit);
/*
 * Loads the series' last `limit` commits. They are in the order of `lineage` (trunk, newest first)
 * as far as it has them, and otherwise in that of their recorded parents and times.
 */
void timeline_load(struct timeline *timeline, struct history *history,
		   const struct series_key *series, const struct strvec *lineage, size_t limit);
void timeline_release(struct timeline *timeline);
const char *recorded_commit_id(const struct recorded_commit *commit);

/* Whether every test of the selection (NULL: of any one) has a result there, over all shards. */
bool recorded_in_full(const struct recorded_commit *commit, const char *selection);
bool series_has_commit(struct history *history, const struct series_key *series,
		       const char *commit);
/* The run's own series; but until its matrix leg has a record of one of `commits`, that of no leg.
 */
void series_choose(struct series_key *series, struct history *history, const struct run *run,
		   int suite, const struct strvec *commits);

/* The time that its tests took, for one machine: shards add up, repeated runs do not. */
double recorded_commit_seconds(const struct recorded_commit *commit);

struct series_list {
	struct series_key *items;
	size_t len, cap;
};
/* Each part of `filter` that is set must match; it may hold wildcards. */
void series_list_load(struct series_list *list, struct history *history,
		      const struct series_key *filter);
void series_list_release(struct series_list *list);
/* "unit (debug) on H100". */
void series_describe(const struct series_key *series, struct buf *out);

/* How one test fared at one commit. */
struct showing {
	int attempts, failures;
	int repeats; /* passes alone after a first pass, which are not among the attempts */
	int cause;   /* of one of the failures */
	char letter; /* p passed, f failed, i did both, s skipped, - has no result */
	bool broken; /* a breakage of trunk, which is no sample of how flaky the test is */
};

struct showing commit_showing(const struct recorded_commit *commit, int test);
/* Fills a showing for each commit of the timeline. */
void timeline_showings(const struct timeline *timeline, int test, struct showing *showings);

struct flakiness {
	int failures, attempts; /* outside breakages */
	int commits;            /* on which it flaked */
	int cause;              /* of the latest flake */
};
struct flakiness flakiness_of(const struct showing *showings, size_t count);
