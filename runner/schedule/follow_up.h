/* The second source of orders: the questions about failures, within the budget. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* The next rerun that triage asks for, if any. */
bool follow_up_next(struct plan *plan, struct job *job);
/* Hands triage the failures that have their evidence, and stops what the budget does not cover. */
void follow_up_review(struct plan *plan);

/* Reruns that overlap a first pass delay nothing much, so the clock runs only while none does. */
void budget_start(struct plan *plan);
void budget_pause(struct plan *plan);
double budget_seconds(const struct plan *plan);
double budget_left(const struct plan *plan);
/* How long the task has been going while the budget was. */
double budget_seconds_of(const struct plan *plan, const struct task *task);
bool budget_is_spent(const struct plan *plan);
/* Says what more time would have given. */
void follow_up_end(struct plan *plan);
