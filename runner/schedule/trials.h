/* What the searches after the verdicts share. Their runs never join the run's attempts. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* The failures of each cause. The one that would give the surest answer is first. */
struct causes {
	struct intvec *items;
	size_t len, cap;
};

/* Of the judged tests that are `wanted`, up to `most` causes of which a member was itself rerun. */
struct causes trials_gather_causes(struct plan *plan,
				   bool (*wanted)(struct plan *, const struct test *), size_t most);
/* NULL unless some were found. */
const struct blame *guilty_hunks(const struct plan *plan, const struct test *test);
/* When a search that begins now must be over. */
double trials_deadline(const struct plan *plan);
/* How long one run of the test is likely to take. */
double trial_seconds(const struct plan *plan, const struct test *test);
/* A run in that tree, under the conditions in which the test fails here. */
struct job trial_job(const struct plan *plan, const struct test *test, int tree);
/* Frees the trials that have ended. */
void trials_forget(struct plan *plan);
/* Cancels what runs, and forgets what waits. */
void trials_abandon(struct plan *plan);
