/* The opening records of a run: where it stands, and what its suites are. */
#pragma once

#include "session/state.h"

/* Adds a new run to `results` and to the session's journal. */
void facts_begin(struct session *session, struct results *results);
/* Takes up the last run of `results`, if it is of this commit and these commands. */
int facts_resume(struct session *session, struct results *results, struct error *err);
