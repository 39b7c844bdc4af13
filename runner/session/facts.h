/* The opening records of a run: where it stands, and what its suites are. */
#pragma once

#include "session/state.h"

/* Adds a new run to `results` and to the session's journal. */
void facts_begin(struct session *session, struct results *results);
/* The first fact, such as "commit", in which `run` differs from this session, or NULL. */
const char *facts_difference(const struct session *session, const struct run *run);
/* Takes up the last run of `results`, if it is of this commit and these commands. */
int facts_resume(struct session *session, struct results *results, struct error *err);
/*
 * Gives a suite that a script started its id: that of an earlier try's suite of the same name, or
 * once it is known to have tests, a new one.
 */
void facts_place_suite(struct session *session, struct suite_spec *suite, bool has_tests);
