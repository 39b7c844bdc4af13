/* Errors that travel through memory which is not among a step's regions. No I/O. */
#pragma once

#include "verdict/trace_comparison.h"
#include "verdict/trace_origins.h"

/* Whether the difference that was found may have been handed to its step in that way. */
bool may_stem_from_unseen(const struct aligned_traces *aligned, const struct trace_finding *finding,
			  enum trace_sides sides);
