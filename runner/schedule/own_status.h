/*
 * A script, a wrapper or a program's own main may fail silently with the status that its failed
 * tests would give it anyway. So before those are excused, it is run once more with them out of the
 * way, and must then succeed. No I/O.
 */
#pragma once

#include "schedule/plan_state.h"

/* For a suite whose verdicts are in, and that runs nothing. Gives whether it started or settled any
 * check. */
bool own_status_check_next(struct plan *plan, struct planned_suite *suite);
/* Takes all news of such a check but its entries, and forgets the task at the end. */
void own_status_hear(struct plan *plan, struct task *task, const struct news *news);
void own_status_release(struct planned_suite *suite);
