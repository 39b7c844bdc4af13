/* Comparing two failure rates. */
#pragma once

#include "model/judgement.h"

/* The sizes of the samples of a flaky failure. docs/performance.md gives their error rates. */
enum {
	FIRST_LOOK = 5,
	SECOND_LOOK_HERE = 30,
	SECOND_LOOK_TRUNK = 50,
	THIRD_LOOK_HERE = 60,
	THIRD_LOOK_TRUNK = 100,
};

/* Fisher's exact test, one-sided: the chance that `a` looks this much worse at equal rates. */
double rates_chance(struct tally a, struct tally b);
/* Whether `a` fails more often than `b`, at a level of 0.02. */
bool rate_is_higher(struct tally a, struct tally b);
/* The same at the level of five failures against five passes, which allows stopping early. */
bool rate_is_far_higher(struct tally a, struct tally b);
/* Whether nothing even hints that `a` fails more often. */
bool rate_is_compatible(struct tally a, struct tally b);

struct tally tally_sum(struct tally a, struct tally b);
/* No run passed; also true of an empty tally. */
bool tally_is_steady(struct tally tally);
