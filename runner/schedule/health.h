/* Keeping a bad GPU's failures from counting, and later tests off it. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Counts the attempt, once a check has shown that its GPU is not to blame. Takes it over. */
void health_screen(struct plan *plan, const struct task *task, struct attempt attempt);
/* Retires bad GPUs, orders the checks that are due, and lets held attempts go on. */
void health_review(struct plan *plan);
/* When the next check is due; may be INFINITY. */
double health_next_check(const struct plan *plan);
/* For tests that no good GPU is left for. Takes over `tests`. */
void health_strand(struct plan *plan, struct intvec tests);
void health_release(struct plan *plan);
