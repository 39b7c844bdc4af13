/*
 * One test, again and again. The first failure becomes its first attempt and the other runs are
 * confirmations, so that the reports read as those of any run.
 */
#pragma once

#include "session/state.h"

/* Whether the plan names this test, or runs it before that one. */
bool repeats_concern(const struct repeat_plan *plan, const char *name);
/* Appends the ids of the plan's predecessors in the suite, and then of its test. */
int repeats_find_tests(struct suite_run *suite, struct intvec *tests, struct error *err);
int repeats_begin(struct suite_run *suite, struct error *err);
/* The next run to start, if any. */
bool repeats_next(struct session *session, struct job *job);
/* The changes to the environment of one run. */
void repeats_vary(struct session *session, struct strvec *env);
void repeats_take(struct session *session, struct attempt attempt);
void repeats_end(struct session *session);
