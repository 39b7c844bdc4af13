/* Runs one test at the commits that the search asks for, and keeps the results for a later try. */
#pragma once

#include "session/session.h"
#include "verdict/commit_search.h"

struct bisection {
	const char *test;
	void (*tell)(void *context, const char *commit, const char *news);
	void *context;
	struct strvec commits; /* oldest first */
	struct commit_search search;
};

void bisection_add(struct bisection *bisection, const char *commit, struct tally recorded);
/* Until there is an answer or a signal. Meanwhile its results are kept in a file in `folder`. */
int bisection_run(struct bisection *bisection, struct session *session, const char *folder,
		  struct search_state *state, struct error *err);
void bisection_release(struct bisection *bisection);
