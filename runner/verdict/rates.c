#include "verdict/rates.h"

#include <math.h>

static double log_choose(int n, int k)
{
	return lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0);
}

double rates_chance(struct tally a, struct tally b)
{
	struct tally all = tally_sum(a, b);
	double ways = log_choose(all.runs, all.failures), chance = 0;

	for (int in_a = a.failures; in_a <= MIN(a.runs, all.failures); in_a++)
		chance += exp(log_choose(a.runs, in_a) + log_choose(b.runs, all.failures - in_a) -
			      ways);
	return MIN(chance, 1.0);
}

bool rate_is_higher(struct tally a, struct tally b)
{
	return rates_chance(a, b) <= 0.02;
}

bool rate_is_far_higher(struct tally a, struct tally b)
{
	return rates_chance(a, b) <= 0.004;
}

bool rate_is_compatible(struct tally a, struct tally b)
{
	return rates_chance(a, b) >= 0.2;
}

struct tally tally_sum(struct tally a, struct tally b)
{
	return (struct tally){a.failures + b.failures, a.runs + b.runs};
}

bool tally_is_steady(struct tally tally)
{
	return tally.failures == tally.runs;
}
