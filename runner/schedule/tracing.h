/* After the search for hunks: traced runs that look for the first wrong launch. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Whether a failure might call for it. This needs no judgement. */
bool tracing_may_follow(const struct plan *plan);
/* Once the run is judged. False if no failure calls for it, or it has been done. */
bool tracing_begin(struct plan *plan);
/* Takes one step. False when it must wait for news. */
bool tracing_advance(struct plan *plan);
bool tracing_goes_on(const struct plan *plan);
/* Takes over `result`, which is zeroed if the comparison failed. */
void tracing_take_result(struct plan *plan, struct trace_result *result);
void tracing_free(struct tracing *tracing);
