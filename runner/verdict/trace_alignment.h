/* Which steps of two traces correspond, when either may have steps that the other lacks. No I/O. */
#pragma once

#include "model/trace.h"

enum {
	NO_PARTNER = -1
};

/* For each step of either trace, the position of its partner in the other. */
struct alignment {
	int *partners[2];
};

/* Pairs steps with like data, even if that leaves more of them alone. */
struct alignment traces_align(const struct trace *left, const struct trace *right);
/* From that step of `left` on, pairs as many as it can instead, for once the data has parted. */
void traces_realign(struct alignment *alignment, const struct trace *left,
		    const struct trace *right, size_t from);
void alignment_release(struct alignment *alignment);
