/* What is shown while tests run: a live line on a terminal, plain lines and a heartbeat in CI. */
#pragma once

#include "model/run.h"

#include <stdio.h>

struct progress_state {
	const char *activity; /* such as "running", "diagnosing" or "building trunk" */
	size_t done, total, failed;
	int workers;
	const char *slowest; /* the test that has been running longest, or NULL */
	double slowest_seconds;
};

struct progress;

/* With `verbose`, every attempt gets a line; otherwise only failed first attempts do. */
struct progress *progress_new(FILE *stream, bool verbose);
/* Clears the live line. */
void progress_free(struct progress *progress);
/* Cheap to call often: it decides for itself when to draw. */
void progress_update(struct progress *progress, const struct progress_state *state);
void progress_attempt(struct progress *progress, const struct run *run,
		      const struct attempt *attempt);
/* A line of our own. It is cleaned like test output, which it may quote. */
void progress_say(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
