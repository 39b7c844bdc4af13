/* The tests inside an opaque program, known only from the result files that it writes. */
#pragma once

#include "diagnose/failure.h"
#include "session/worker.h"

/* Whether a test was found inside the suite's command rather than listed. */
bool opaque_is_inner(const struct suite_run *suite, int test);
/* The position of the listed test that holds an inner one, or UNLISTED when that is not known. */
int opaque_holder(const struct suite_run *suite, int test);
/*
 * With no command to rerun one test, the whole program is rerun, once of each kind, and every inner
 * test takes its answer from that. True when the job has been answered so.
 */
bool opaque_answer_from_whole(const struct job *job);

void opaque_prepare(struct worker *worker);
void opaque_found(struct worker *worker, const struct event *event);
/* Turns the attempt of the whole command into that of the job's test. */
void opaque_settle(struct worker *worker, struct attempt *attempt, const struct failure *failure);
void opaque_release(struct suite_run *suite);
