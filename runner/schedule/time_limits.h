/* How long a rerun may take. */
#pragma once

#include "schedule/plan_state.h"

/* Fills in the limit of an order that has its goal and its tests. */
void time_limit_set(const struct plan *plan, const struct job *job,
		    const struct listed_suite *there, struct order *order);
