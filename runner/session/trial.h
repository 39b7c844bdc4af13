/* Runs single tests on trunk or an older commit, with no plan and no journal. */
#pragma once

#include "session/session.h"

/* All of it is borrowed for the call. */
struct trial_report {
	const char *suite;             /* NULL for the build */
	const char *problem;           /* why that could not be done */
	const char *blind_spot;        /* why the listing may lack tests */
	const char *test;              /* that was run */
	const struct attempt *attempt; /* of it */
	double seconds;
};

/*
 * Runs one test of each suite, to see whether such a run could excuse a failure. `filter`
 * (optional) is a wildcard for the tests that may be chosen.
 */
int session_try_trunk(struct session *session, const char *filter,
		      void (*tell)(void *context, const struct trial_report *report), void *context,
		      struct error *err);

struct commit_trial;
#define NO_SUCH_TEST "it lists no such test"

/* Builds the commit and finds the test there. A session has one at a time. */
int commit_trial_open(struct commit_trial **out, struct session *session, const char *commit,
		      const char *test, struct error *err);
/* Why the test cannot be run there, or NULL. */
const char *commit_trial_problem(const struct commit_trial *trial);
/* In a fresh process. The caller releases the attempt. */
struct attempt commit_trial_run(struct commit_trial *trial);
void commit_trial_close(struct commit_trial *trial);
