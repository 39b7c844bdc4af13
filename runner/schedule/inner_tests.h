/* The tests inside an opaque program, known only from the result files that it writes. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Whether a test was found inside its suite's command rather than listed. */
bool inner_is(const struct plan *plan, int test);
/* The position of the listed test that holds an inner one, or UNLISTED when that is not known. */
int inner_holder(const struct plan *plan, const struct planned_suite *suite, int test);

/* For NEWS_INNER_TEST. */
void inner_take(struct plan *plan, struct task *task, struct news *news);
/* Turns the attempt of the whole program into that of the inner test that it was run for. */
void inner_settle(const struct plan *plan, struct task *task, struct attempt *attempt);
/*
 * With no command to rerun one test, the whole program is rerun, once of each kind, and every inner
 * test takes its answer from that. True when the job has been answered so.
 */
bool inner_answer_from_whole(struct plan *plan, const struct job *job);
/* The task is over: keeps its results if other tests will need them. */
void inner_keep(struct task *task);
void inner_results_free(struct inner_results *results);
