/*
 * A test whose script or driver may have given up at an excused failure can hide another behind it.
 * So it runs twice more: once to find the step that fails, and once with that step passed over. If
 * it then passes, nothing was hidden. No I/O.
 */
#pragma once

#include "schedule/plan_state.h"

/* For a suite whose verdicts are in. Gives whether it started a check. */
bool step_checks_next(struct plan *plan, struct planned_suite *suite);
/* Takes all news of such a check, and forgets the task at the end. */
void step_checks_hear(struct plan *plan, struct task *task, const struct news *news);
