/*
 * Suites that a script has started. Each runs at once and beside any others, as the script chose,
 * and the script waits for its status: zero if its failures are excused in time. No I/O.
 */
#pragma once

#include "schedule/plan_state.h"

/* Moves each on by what has happened. */
void scripts_advance(struct plan *plan);
/* Moves on one for which nothing runs or could be started. False when there is none. */
bool scripts_advance_when_idle(struct plan *plan);
/* The script has ended the program that was waiting for the suite. */
void scripts_abandon(struct plan *plan, struct planned_suite *suite);
/* For the script's own attempt, before it is counted. */
void scripts_ended(struct plan *plan, const struct task *script, struct attempt *attempt);
