/* Finds the step at which a failing run parts from two passing ones. No I/O. */
#pragma once

#include "model/divergence.h"
#include "model/trace.h"

struct trace_finding {
	struct trace_result result;  /* without the names and places, which these give: */
	const struct step *step;     /* of the failing run; NULL when it was dropped */
	const struct kernel *kernel; /* may be NULL */
	const struct kernel *replaced;
	const struct step *dropped; /* of the first passing run */
	size_t position;            /* of the failing run's step, or of the one after the dropped */
	bool by_code;               /* new code accounts for it, and not what the host has chosen */
	bool awaits_line; /* it is confirmed if a guilty hunk holds the line that made the call */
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
