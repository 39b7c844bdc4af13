/*
 * The tests that come before another on trunk but not in the change, which has removed, renamed or
 * moved them. One of them may set up what the other needs. No I/O.
 */
#pragma once

#include "schedule/plan_state.h"

/* Whether the test at that position of trunk's listing has any. */
bool own_order_differs(struct planned_suite *suite, int listed);
/* Takes in an attempt of a run in order. True for a death that brings the next try closer. */
bool own_order_count_death(struct planned_suite *suite, int listed, struct attempt attempt);
/* Puts them among `tests`, positions in trunk's listing. Each has -1 in `members`, unless empty. */
void own_order_restore(struct planned_suite *suite, struct intvec *tests, struct intvec *members);
