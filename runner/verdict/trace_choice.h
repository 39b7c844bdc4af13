/*
 * Which of the differences between traces to name, and whether as the cause. One that the program
 * explains, by new code, other arguments or another sequence, goes before one that it does not.
 */
#pragma once

#include "verdict/trace_comparison.h"

enum standing {
	UNEXPLAINED,
	DOUBTFUL, /* the program differs there, but harmless things look the same */
	EXPLAINED,
	EDITED, /* a guilty hunk is among the kernel's own lines */
};

struct candidate {
	struct trace_finding finding;
	enum standing standing;
	double size;
	int position; /* of the failing step at which it shows */
	bool blurred; /* noise may hide as large a difference in its inputs */
	bool erratic; /* from the very same memory, it did what neither passing run did */
};

struct candidates {
	struct candidate *items; /* in the order of the failing run */
	size_t len, cap;
};

struct choosing {
	const struct candidates *candidates;
	const struct trace *failing, *passing; /* there are two of the latter */
	enum trace_sides sides;
};

struct trace_finding candidates_choose(const struct choosing *choosing);
/* By name. Either may be NULL. */
bool kernels_match(const struct kernel *a, const struct kernel *b);
