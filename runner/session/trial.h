/* Runs one test of each suite on trunk, to see whether such a run could excuse a failure. */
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

/* `filter` (optional) is a wildcard for the tests that may be chosen. */
int session_try_trunk(struct session *session, const char *filter,
		      void (*tell)(void *context, const struct trial_report *report), void *context,
		      struct error *err);
