/* Jobs that rerun several failed tests in one process. */
#pragma once

#include "schedule/plan_state.h"

struct rerun_cost together_cost(const struct plan *plan, const struct planned_suite *suite,
				int test);
/* Turns the task's job into that of the member whose attempt this is. False if it is none's. */
bool together_take(struct task *task, int listed, struct attempt *attempt);
/* The process has ended: its members without an attempt may be asked for again. */
void together_end(struct plan *plan, struct task *task);
