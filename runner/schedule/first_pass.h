/* The first source of orders: a suite's own run, shared out among workers. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Orders one more worker if it would help. False when nothing was done. */
bool first_pass_start_worker(struct plan *plan, struct planned_suite *suite);
/* Answers a worker that wants a test. */
void first_pass_feed(struct plan *plan, struct task *task);
/* Takes back the tests that it never got to, and gives up on what keeps workers from running any.
 */
void first_pass_worker_ended(struct plan *plan, struct task *task, bool barren);
/* Whether a first attempt of the suite is under way, or could still be started. */
bool first_pass_goes_on(const struct plan *plan, const struct planned_suite *suite);
