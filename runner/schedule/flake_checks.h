/*
 * A recording run repeats a known flake that has passed, so that the record of the commit that
 * mended it shows as much. One failure ends that, which keeps the cost of an unmended flake low.
 */
#pragma once

#include "schedule/plan_state.h"

/* For a plan with nothing else to do. False when no more runs are wanted, or there is no time. */
bool flake_checks_next(struct plan *plan);
