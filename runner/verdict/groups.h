/* Failures that share a root cause, so that many of them cost about as much as one. */
#pragma once

#include "verdict/assessment.h"

enum {
	SMALL_GROUP = 10, /* up to this size, every member is compared by itself */
};

/* Numbers distinct keys from 0, in the order in which they come. Zeroed is empty. */
struct numbering {
	struct strmap numbers;
	struct strvec keys;
};

/* Takes over `key`. A new one gets the next number. */
int number_of(struct numbering *numbering, char *key);
void numbering_release(struct numbering *numbering);
/* The group of a test by its first failure. Quarantined tests keep to themselves. */
int group_by_first_failure(struct numbering *groups, const struct run *run,
			   const struct test *test);
/* The group of a failure by what diagnosis made of it. */
int group_by_cause(struct numbering *groups, const struct cause *cause);

/* The verdicts of those members of a group that were rerun. Zeroed is empty. */
struct sample {
	int size;
	int by_verdict[VERDICT_FLAKY + 1];
};

enum precedent sample_precedent(const struct sample *sample);
/* Whether two first failures of one group are so alike that one diagnosis holds for both. */
bool failures_are_twins(const struct cause *a, const struct cause *b);
