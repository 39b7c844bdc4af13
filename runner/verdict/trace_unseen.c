#include "verdict/trace_unseen.h"

#include "verdict/trace_choice.h"

static bool reaches_unseen(const struct step *step)
{
	bool reaches = step->indirect;

	VEC_EACH (call, &step->calls)
		reaches |= call->kernel->has_variables;
	/* A copy follows no pointer. */
	return reaches && (step->kind == STEP_KERNEL || step->kind == STEP_GRAPH);
}

/* Any kernel may read one, even if it is a `__constant__`. */
static bool sets_variable(const struct step *step)
{
	VEC_EACH (region, &step->regions)
		if (region->written && !region->allocation)
			return step->kind == STEP_UPLOAD || step->kind == STEP_COPY;
	return false;
}

static bool is_odd(const struct aligned_traces *aligned, enum side side, int at)
{
	return aligned->alignment.partners[side][at] == NO_PARTNER ||
	       (side == FAILING && (aligned->called_otherwise[at] || aligned->spoiled[at] > 0));
}

/* How many steps of that side come before the failing run's step at `position`. */
static int steps_before(const struct aligned_traces *aligned, enum side side, int position)
{
	if (side == FAILING)
		return position;
	for (size_t at = (size_t)position; at < aligned->traces[FAILING]->steps.len; at++)
		if (aligned->alignment.partners[FAILING][at] != NO_PARTNER)
			return aligned->alignment.partners[FAILING][at];
	return (int)aligned->traces[PASSING]->steps.len;
}

bool may_stem_from_unseen(const struct aligned_traces *aligned, const struct trace_finding *finding,
			  enum trace_sides sides)
{
	bool reads = finding->step && reaches_unseen(finding->step);

	/* A race needs no other code or data, so whatever wrote there may have one. */
	if (reads && sides == SIDES_ALIKE)
		return true;
	for (enum side side = FAILING; side <= PASSING; side++)
		for (int at = steps_before(aligned, side, (int)finding->position); at-- > 0;) {
			const struct step *step = &aligned->traces[side]->steps.items[at];
			bool is_same = step->calls.len == 1 &&
				       kernels_match(step->calls.items->kernel, finding->kernel);

			if (!is_same && is_odd(aligned, side, at) &&
			    (reads || reaches_unseen(step) || sets_variable(step)))
				return true;
		}
	return false;
}
