/*
 * The third source of orders: one test, again and again. The first failure becomes its first
 * attempt and the other runs are confirmations, so that the reports read as those of any run.
 */
#pragma once

#include "schedule/plan_state.h"

/* Finds the tests that the options name in the suite. */
int repeats_begin(struct plan *plan, struct planned_suite *suite, struct error *err);
/* Whether the suite is a script that must be run, until it starts a suite that has the test. */
bool repeats_must_search(const struct plan *plan, const struct planned_suite *suite);
/* For the last suite that was given, once it is listed or searched in vain. */
int repeats_begin_in_last(struct plan *plan, struct planned_suite *suite, struct error *err);
bool repeats_are_in(const struct plan *plan, const struct planned_suite *suite);
/* The next run to start, if any. */
bool repeats_next(struct plan *plan, struct job *job);
void repeats_take(struct plan *plan, struct attempt attempt);
/* Adds what it has held back to the run. */
void repeats_end(struct plan *plan);
void repeats_free(struct repeats *repeats);
