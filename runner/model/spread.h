/* The values that one number took in the reruns of a side, and how two sides compare. */
#pragma once

#include "model/likeness.h"
#include "model/wording.h"

enum {
	STEADY_RUNS = 3 /* what stays the same in so many runs is no noise */
};

struct spread {
	double value; /* in the failure at hand */
	double low, high;
	int runs;
	int distinct; /* at most: runs that share a seed give one value */
	bool varies;
};

struct spread spread_of(double value, int runs);
void spread_add(struct spread *spread, double value, int runs);
bool spread_is_steady(const struct spread *spread);

/* For a measure. `step` is the precision to which trunk's was printed. */
enum likeness spreads_compare_measure(const struct spread *here, const struct spread *trunk,
				      enum meaning meaning, double step);
/* For a number that has no better or worse, and is not the same on both sides. */
enum likeness spreads_compare_name(const struct spread *here, const struct spread *trunk,
				   bool whole);
