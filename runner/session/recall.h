/* What the session asks of the repository and of trunk's history, and what it tells them. */
#pragma once

#include "session/state.h"

/* A history that cannot be read is noted, and then counts as empty. */
void recall_open(struct session *session);
/* Fills a forecast for each name; all zero without history. */
void recall_forecast(struct suite_run *suite, const char *const *names, size_t count,
		     struct test_forecast *forecasts);
void recall_evidence(struct suite_run *suite, struct test *test);
/* After the last attempt: what else differs from trunk, and with --record, storing the run. */
void recall_conclude(struct session *session);
void recall_release(struct session *session);
