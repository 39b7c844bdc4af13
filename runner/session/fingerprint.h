/* Telling whether a run that is resumed would go on with the same code and environment. */
#pragma once

#include "session/state.h"

/* Fills in the `edits` and the `variables` of facts that have their id. */
void fingerprint_take(const struct session *session, struct run_facts *facts);
/* An ERR_USAGE error that names what has changed since `run` stopped. */
int fingerprint_check(const struct session *session, const struct run *run, struct error *err);
