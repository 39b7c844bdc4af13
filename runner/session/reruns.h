/* Work after a failure: what the triage asks for, within the budget, and trunk when it is needed.
 */
#pragma once

#include "session/state.h"

/* Starts the budget's clock, if it is not running, and does all that there is to do. */
void reruns_drain(struct session *session);
/* For a paused suite: looks into its failures now. True when none blocks, and budget is left. */
bool reruns_excuse_all(struct suite_run *suite);
bool reruns_next(struct session *session, struct job *job);
/* Builds and opens trunk if the job runs there. False while that has to wait for other workers. */
bool reruns_ready_side(const struct job *job);
/* Once the budget is spent, stops the reruns that can be done without. */
void reruns_tick(struct session *session);
void reruns_end(struct session *session);
