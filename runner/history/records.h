/* The rows of a history as structs. Everything here runs inside a database transaction. */
#pragma once

#include "history/database.h"
#include "history/idset.h"

enum {
	TREND_LENGTH = 24,
	HIGHEST_ID = 1 << 27
};

/* A test, with its rolling figures. The strings are borrowed. */
struct stored_test {
	int id; /* 0 when it is not stored yet */
	const char *suite, *name;
	int occurrence;
	enum scope scope;
	int64_t seen_at;
	double duration;
	int gpu_memory_mib;
	unsigned char trend[TREND_LENGTH]; /* its last durations, oldest first: see trend_seconds */
	size_t trend_len;
};

#define TEST_COLUMNS "id, suite, name, occurrence, scope, seen_at, duration, gpu_memory_mib, trend"
/* From a row of TEST_COLUMNS. */
void stored_test_read(struct stored_test *test, sqlite3_stmt *row);
/* Looks it up by suite, name, occurrence and scope, and fills in the rest. */
bool stored_test_find(struct history *history, struct stored_test *test);
void stored_test_save(struct history *history, struct stored_test *test);
void stored_test_add_duration(struct stored_test *test, double seconds);
double trend_seconds(unsigned char step);

/* Gives its id. Causes that verdicts cannot tell apart share one. */
int stored_cause_save(struct history *history, const struct cause *cause);
NEVER_NULL struct cause *stored_cause_load(struct history *history, int id);

/* How many attempts of a test ended one way. A test that passed its only attempt has none. */
struct stored_result {
	int test;
	int cause; /* 0 for passes */
	int attempts;
};

/* Runs are compared only with others of the same series. */
struct series_key {
	char *suite, *variant,
		*platform; /* the variant ends in any matrix leg: "debug [cuda: 13]" */
};
void series_key_of(struct series_key *key, const struct run *run, int suite, const char *leg);
void series_key_release(struct series_key *key);
/* Appends the suite's folder and words, each ended by a NUL, as they would be in any checkout. */
void portable_command(const struct run *run, int suite, struct buf *out);
/* A hash of that and of the suite's selectors: runs that share it chose their tests in the same
 * way. */
NEVER_NULL char *selection_of(const struct run *run, int suite);
/* A hash of the CI job's name, or 0 outside CI. */
uint64_t job_of(const struct run *run);
/* The hashes of the listing and of its division into shards. */
NEVER_NULL char *plan_of(const struct run *run, int suite);

/* One suite of one recorded run. No string is NULL once loaded. */
struct stored_run {
	char *uid, *commit, *parent;
	struct series_key series;
	char *selection;
	char *plan; /* equal for the shards of one split */
	int shard, shards;
	bool complete; /* every test that the selection gave this shard has a result */
	bool gpu;
	int64_t recorded_at; /* Unix time in milliseconds */
	double seconds;      /* of all first attempts together */
	struct idset covered, skipped;
	VEC(struct stored_result) results; /* ordered by test once loaded */
	struct buf quarantine;             /* a line for each entry */
	struct buf command;                /* from portable_command */
	uint64_t job;                      /* from job_of; 0 in the records of version 0.1 */
	struct buf versions;               /* a line for each of the suite's */
};

void stored_run_load(struct history *history, int id, struct stored_run *run);
/* Replaces an earlier record of the same run. */
void stored_run_save(struct history *history, const struct stored_run *run);
void stored_run_release(struct stored_run *run);
/* The first of the test's results, which lie together; NULL if it has none. */
const struct stored_result *stored_run_results(const struct stored_run *run, int test);
#define EACH_RESULT(result, run, id)                                                               \
	for (const struct stored_result *result = stored_run_results((run), (id));                 \
	     (result) && (result) < (run)->results.items + (run)->results.len &&                   \
	     (result)->test == (id);                                                               \
	     (result)++)

/* Drops the oldest runs past the limits, and whatever only they used. */
void records_prune(struct history *history);
