/* Why a step is given other data than its partner is. No I/O. */
#pragma once

#include "verdict/trace_alignment.h"

enum side {
	FAILING,
	PASSING
};

struct aligned_traces {
	const struct trace *traces[2]; /* by side */
	struct alignment alignment;
	/* For each failing step so far: */
	double *spoiled;        /* how far its output is from its partner's */
	bool *called_otherwise; /* its code, arguments or dimensions differ */
};

struct origin {
	int lone[2]; /* by side: a step without a partner that it stems from, or NO_PARTNER */
	int spoiled; /* or a failing step that has one, and wrote something else; or NO_PARTNER */
};

/* `regions` are those of the failing step at `position` and of its partner, `size` apart. */
struct origin origin_of_input(const struct aligned_traces *aligned, int position,
			      const struct region *const regions[2], double size);
