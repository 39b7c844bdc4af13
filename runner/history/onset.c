#include "history/onset.h"

#include <math.h>

/* A chance below this is not taken for luck. */
#define UNLIKELY 0.01

enum {
	MOST_REPEATS = 2000
};

static int last_with_attempts(const struct showing *showings, int before)
{
	while (--before >= 0 && !showings[before].attempts)
		;
	return before;
}

/* Fills in the unbroken run of failures that ends at `last`, if the test's flakes do not explain
 * it. */
static bool find_steady(struct onset *onset, const struct showing *showings, int last)
{
	struct flakiness before;
	int at = last;

	for (; at >= 0 && showings[at].letter == 'f'; at = last_with_attempts(showings, at)) {
		onset->bad = at;
		onset->attempts += showings[at].attempts;
	}
	if (!onset->attempts)
		return false;
	before = flakiness_of(showings, (size_t)onset->bad);
	onset->failures = onset->attempts;
	onset->good = at;
	onset->repeats = 1;
	if (before.failures) {
		double rate = (double)before.failures / before.attempts;

		return pow(rate, onset->attempts) < UNLIKELY;
	}
	return true;
}

/* Takes the rate to be at the low end of what the sample allows (Wilson's bound, one sigma). */
static int repeats_to_see_failure(int failures, int attempts)
{
	double spread = sqrt((double)failures * (attempts - failures) / attempts + 0.25);
	double rate = (failures + 0.5 - spread) / (attempts + 1);

	return (int)fmin(ceil(log(UNLIKELY) / log1p(-rate)), MOST_REPEATS);
}

static void find_intermittent(struct onset *onset, const struct showing *showings, int last,
			      int count)
{
	int passes = 0;

	onset->bad = last;
	for (int at = last - 1; at >= 0 && !showings[at].broken; at--)
		if (showings[at].failures)
			onset->bad = at;
	onset->failures = onset->attempts = 0;
	for (int at = onset->bad; at < count; at++) {
		onset->failures += showings[at].failures;
		onset->attempts += showings[at].attempts;
	}
	onset->repeats = repeats_to_see_failure(onset->failures, onset->attempts);
	/* One pass does not clear a commit, so go back until the passes add up. */
	onset->good = -1;
	for (int at = last_with_attempts(showings, onset->bad);
	     at >= 0 && !showings[at].failures && passes < onset->repeats;
	     at = last_with_attempts(showings, at)) {
		onset->good = at;
		passes += showings[at].attempts;
	}
}

struct onset onset_find(const struct showing *showings, size_t count)
{
	struct onset onset = {.bad = -1, .good = -1, .fixed = -1};
	int last = (int)count - 1, next = -1;

	for (; last >= 0 && !showings[last].failures; last--)
		next = showings[last].attempts ? last : next;
	if (last < 0)
		return onset;
	onset.steady = find_steady(&onset, showings, last);
	if (onset.steady)
		onset.fixed = next;
	else
		find_intermittent(&onset, showings, last, (int)count);
	onset.cause = showings[onset.bad].cause;
	return onset;
}
