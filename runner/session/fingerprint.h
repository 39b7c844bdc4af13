/* Telling whether a run that is resumed would go on with the same code and environment. */
#pragma once

#include "session/state.h"

/* Fills in the `edits` and the `variables` of facts that have their id. */
void fingerprint_take(const struct session *session, struct run_facts *facts);
/* Names what has changed since `run` stopped; NULL if nothing has. */
char *fingerprint_change(const struct session *session, const struct run *run);
/* The same as an ERR_USAGE error. */
int fingerprint_check(const struct session *session, const struct run *run, struct error *err);
