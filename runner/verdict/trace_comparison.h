/* Finds the step at which a failing run parts from two passing ones. No I/O. */
#pragma once

#include "model/divergence.h"
#include "model/trace.h"

struct trace_finding {
	struct trace_result result;  /* without the names and places, which these give: */
	const struct step *step;     /* of the failing run; NULL when it was dropped */
	const struct kernel *kernel; /* may be NULL */
	const struct kernel *replaced;
	size_t position; /* of that step, or of the one after the dropped */
};

/* What is known of the two sides. */
enum trace_sides {
	SIDES_DIFFER,        /* in hunks of which some may be harmless */
	SIDES_DIFFER_GUILTY, /* only in hunks that are proved guilty */
	SIDES_ALIKE,         /* they are runs of one tree */
};

/* The finding points into the traces. */
struct trace_finding traces_compare(const struct trace *failing, const struct trace passing[2],
				    enum trace_sides sides);
