/*
 * How tests have ended in a kept build since its home and caches were last emptied. A test may trip
 * over what an earlier job left there, so only a failure that was seen without that is trunk's own.
 */
#pragma once

#include "base/strmap.h"
#include "base/strvec.h"

struct kept_outcome {
	char *key;           /* a hash, since a name may hold a secret */
	double passed_at;    /* the end of its first pass in this run; below 0 if it has none */
	bool has_passed;     /* in any run */
	bool passed_again;   /* with what a pass had left */
	bool failed_unaided; /* in a run that inherited nothing */
};

struct kept_outcomes {
	VEC(struct kept_outcome) tests;
	struct strmap positions;
	bool inherits; /* an earlier run has left files */
};

void kept_outcomes_read(struct kept_outcomes *outcomes, const char *slot);
/* False if they could not be written. */
bool kept_outcomes_write(const struct kept_outcomes *outcomes, const char *slot);
void kept_outcomes_forget(const char *slot);
void kept_outcomes_release(struct kept_outcomes *outcomes);

void kept_outcomes_add_pass(struct kept_outcomes *outcomes, const char *test, double started,
			    double ended);
/* False if what earlier runs left may have caused it. */
bool kept_outcomes_add_failure(struct kept_outcomes *outcomes, const char *test);
bool kept_outcomes_passed_in_this_run(const struct kept_outcomes *outcomes, const char *test);
/* Whether it is known to end as it would without what earlier runs left. */
bool kept_outcomes_vouch_for(const struct kept_outcomes *outcomes, const char *test);
