/* What follows from an attempt: it counts, perhaps stopping its suite, or it is made again. No I/O.
 */
#pragma once

#include "schedule/plan_state.h"

/* Adds an attempt that counts to the run, and tells whoever waits for it. Takes it over. */
void count_attempt(struct plan *plan, const struct job *job, struct attempt attempt);
/* Adds one that does not count, and has it made again by `retry`. Takes over both. */
void displace_attempt(struct plan *plan, struct job retry, struct attempt attempt,
		      const char *reason);
/* For a test whose first attempt failed, in this try or an earlier one. */
void count_failure(struct plan *plan, struct planned_suite *suite, int test);
/* The suite was asked to stop after so many failures; --fail-fast ends later suites too. */
void stop_early(struct plan *plan, struct planned_suite *suite);
