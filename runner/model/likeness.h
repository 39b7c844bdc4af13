/* Whether a failure on trunk accounts for one here. docs/contributing/comparing.md says it in
 * words. */
#pragma once

#include "model/cause.h"
#include "model/conditions.h"

/* From the least alike to the most. */
enum likeness {
	LIKENESS_DIFFERENT,
	LIKENESS_UNKNOWN, /* what differs may not be the change's doing, but is no noise */
	LIKENESS_UNSURE,  /* a number is not known, or differs and may be noise */
	LIKENESS_SAME,
};

/* The first words or numbers in which two messages differ. They borrow from the causes. */
struct contrast {
	struct span here, trunk;
	const char *step; /* the signature of one that fails only here, or NULL */
};

/* The failures of one test on both sides, which show what is noise in them. */
struct samples;

NEVER_NULL struct samples *samples_new(void);
/* It borrows `cause`, which `runs` runs of that tree gave. All go in before any is compared. */
void samples_add(struct samples *samples, int tree, const struct cause *cause, int runs);
void samples_free(struct samples *samples);

/*
 * How well `trunk` accounts for all of `here`. Among several failed checks, the root here may be
 * any of trunk's. A vague cause is like no other. Neither need be a sample; `contrast` may be NULL.
 */
enum likeness samples_compare(struct samples *samples, const struct cause *here,
			      const struct cause *trunk, struct contrast *contrast);

/* Whether a result is NaN, infinite, or wrong by far more than rounding could explain. */
bool cause_is_gross(const struct cause *cause);
