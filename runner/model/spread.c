#include "model/spread.h"

#include <math.h>

enum {
	MUCH_LARGER = 10,
	RUNS_FOR_RANGES = 9, /* of both sides together: by chance, ranges are apart once in 84 */
	LEAST_ID = 100,      /* whole numbers that vary above this may be ports or process ids */
};

/* An error below this may come from rounding, which sums in another order can double. */
#define LARGEST_ROUNDING 0.02

struct spread spread_of(double value, int runs)
{
	return (struct spread){value, value, value, runs, 1, false};
}

void spread_add(struct spread *spread, double value, int runs)
{
	spread->varies |= value != spread->value;
	spread->distinct += value != spread->value && value != spread->low && value != spread->high;
	spread->low = fmin(spread->low, value);
	spread->high = fmax(spread->high, value);
	spread->runs += runs;
}

bool spread_is_steady(const struct spread *spread)
{
	return !spread->varies && spread->runs >= STEADY_RUNS;
}

/* A number that repeats on one side comes from the code, and so does the other side's. */
static bool are_fixed(const struct spread *here, const struct spread *trunk)
{
	return !here->varies && !trunk->varies && MAX(here->runs, trunk->runs) > 1;
}

static bool exceeds(double here, double trunk, double factor)
{
	return here > 0 && here > trunk && here >= factor * trunk;
}

/* The fewer values the ranges rest on, the further apart they must be. */
static bool are_clearly_apart(const struct spread *a, const struct spread *b)
{
	double gap = fmax(a->low - b->high, b->low - a->high);
	double width = fmax(a->high - a->low, b->high - b->low);

	return gap > (a->distinct + b->distinct >= 2 * STEADY_RUNS ? 2 : MUCH_LARGER) * width;
}

/* Whether the runs show that all of one range is `slack` times the other; more so if they vary. */
static bool lies_above(const struct spread *upper, const struct spread *lower, double slack)
{
	if (are_fixed(upper, lower))
		return exceeds(upper->low, lower->high, slack);
	return MIN(upper->runs, lower->runs) >= STEADY_RUNS &&
	       (upper->distinct + lower->distinct >= RUNS_FOR_RANGES ||
		are_clearly_apart(upper, lower)) &&
	       exceeds(upper->low, lower->high, slack * slack);
}

/* Few runs here lie well outside all of trunk's, so that further ones are worth making. */
static bool is_suspect(const struct spread *here, const struct spread *trunk, enum meaning meaning)
{
	if (here->runs >= STEADY_RUNS || trunk->runs < STEADY_RUNS)
		return false;
	if (meaning == MEANING_SCORE)
		return exceeds(trunk->low, here->high, 1.2);
	return meaning == MEANING_ERROR && exceeds(here->low, trunk->high, 2.5);
}

static bool error_is_worse(const struct spread *here, const struct spread *trunk)
{
	return lies_above(here, trunk, here->low < LARGEST_ROUNDING ? 2.5 : 1.5) ||
	       exceeds(here->value, trunk->high, MUCH_LARGER) ||
	       exceeds(here->low, trunk->value, MUCH_LARGER);
}

static enum likeness compare_scores(const struct spread *here, const struct spread *trunk)
{
	bool narrow = trunk->runs >= STEADY_RUNS && trunk->distinct != 2 &&
		      trunk->high <= 1.1 * trunk->low;

	if (lies_above(trunk, here, 1.1) || (narrow && exceeds(trunk->low, here->value, 2)))
		return LIKENESS_DIFFERENT;
	return exceeds(trunk->low, here->high, 2) || is_suspect(here, trunk, MEANING_SCORE)
		       ? LIKENESS_UNSURE
		       : LIKENESS_SAME;
}

/* Time also depends on the machine and its load, and a cold start takes far longer than a fork. */
static bool takes_longer(const struct spread *here, const struct spread *trunk, double step)
{
	double factor = here->runs > 1 ? MUCH_LARGER : MUCH_LARGER * MUCH_LARGER;

	return exceeds(here->low, trunk->high + step,
		       spread_is_steady(here) && !trunk->varies ? 1.5 : factor);
}

enum likeness spreads_compare_measure(const struct spread *here, const struct spread *trunk,
				      enum meaning meaning, double step)
{
	bool worse;

	if (meaning == MEANING_SCORE)
		return compare_scores(here, trunk);
	if (meaning == MEANING_DURATION)
		worse = takes_longer(here, trunk, step);
	else if (meaning == MEANING_GAP)
		worse = here->low >= LARGEST_ROUNDING && lies_above(here, trunk, 3);
	else
		worse = error_is_worse(here, trunk);
	if (worse)
		return LIKENESS_DIFFERENT;
	return is_suspect(here, trunk, meaning) ? LIKENESS_UNSURE : LIKENESS_SAME;
}

static bool are_near(double a, double b, double share)
{
	return fabs(a - b) <= share * fmax(fabs(a), fabs(b));
}

static double largest(const struct spread *spread)
{
	return fmax(fabs(spread->low), fabs(spread->high));
}

static bool ranges_are_apart(const struct spread *here, const struct spread *trunk, bool whole)
{
	double gap = fmax(here->low - trunk->high, trunk->low - here->high);
	double smaller = fmin(largest(here), largest(trunk));
	bool many_runs = here->runs + trunk->runs >= 2 * STEADY_RUNS;

	if (!are_clearly_apart(here, trunk) || (whole && smaller >= LEAST_ID))
		return false;
	return gap >= (many_runs && !whole ? 0.5 : MUCH_LARGER) * smaller;
}

enum likeness spreads_compare_name(const struct spread *here, const struct spread *trunk,
				   bool whole)
{
	double width = trunk->high - trunk->low;
	bool same;

	if (!whole && are_near(here->value, trunk->value, 0.01))
		return LIKENESS_SAME;
	if (!here->varies && !trunk->varies)
		return are_fixed(here, trunk) ? LIKENESS_DIFFERENT : LIKENESS_UNSURE;
	if (spread_is_steady(trunk))
		same = are_near(here->value, trunk->value, 0.1);
	else if (spread_is_steady(here) && trunk->runs >= STEADY_RUNS)
		same = here->value >= trunk->low - width && here->value <= trunk->high + width;
	else if (here->runs + trunk->runs < 2 * STEADY_RUNS)
		return ranges_are_apart(here, trunk, whole) ? LIKENESS_UNSURE : LIKENESS_SAME;
	else
		same = !ranges_are_apart(here, trunk, whole) &&
		       (whole || trunk->runs < STEADY_RUNS ||
			!exceeds(fabs(here->value), largest(trunk), MUCH_LARGER * MUCH_LARGER));
	return same ? LIKENESS_SAME : LIKENESS_DIFFERENT;
}
