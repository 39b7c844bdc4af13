/* The life of a suite: listed, precompiled, run, perhaps paused, and concluded. No I/O. */
#pragma once

#include "schedule/plan_state.h"

void phases_add_suite(struct plan *plan, const struct suite_spec *spec, int script);
void phases_note_unfollowed(struct plan *plan, const struct suite_spec *script, const char *name);
void phases_free_suite(struct planned_suite *suite);
void phases_begin_listing(struct plan *plan, struct planned_suite *suite);
/* The change's listing of the suite is done. */
void phases_listed(struct plan *plan, struct planned_suite *suite, struct news *news);
void phases_begin_first_pass(struct plan *plan, struct planned_suite *suite);
void phases_end_first_pass(struct plan *plan, struct planned_suite *suite);
/* For a paused suite, whose failures have their verdicts or will get none in time. */
void phases_resume_or_stop(struct plan *plan, struct planned_suite *suite);
/* Has the result files written that its command asked for. */
void phases_conclude(struct plan *plan, struct planned_suite *suite);
/* Moves on whichever suite's turn it is, and starts the budget's clock after the last. */
void phases_advance(struct plan *plan);
/* Takes the step that is left when nothing runs or could be started. False when there is none. */
bool phases_advance_when_idle(struct plan *plan);
