#include "verdict/trace_origins.h"

#include "verdict/step_contrast.h"

static const struct step *step_at(const struct aligned_traces *aligned, enum side side, int at)
{
	return &aligned->traces[side]->steps.items[at];
}

static const struct region *written_over(const struct step *step, const struct region *wanted)
{
	VEC_EACH (region, &step->regions)
		if (region->written && region->allocation == wanted->allocation &&
		    region->start < wanted->start + wanted->size &&
		    wanted->start < region->start + region->size)
			return region;
	return NULL;
}

/*
 * The last step before `reader` that wrote to the region and did not do as its partner did, but
 * for rounding that is far below `size`. In a pool, a write may have been to a neighbour, so only
 * one that left the region as it is ends this.
 */
static int last_odd_writer(const struct aligned_traces *aligned, enum side side, int reader,
			   const struct region *wanted, double size)
{
	int process = step_at(aligned, side, reader)->process;
	double negligible = MIN(ROUNDING, size / STANDS_OUT);

	for (int at = reader; at-- > 0 && step_at(aligned, side, at)->process == process;) {
		const struct region *written = written_over(step_at(aligned, side, at), wanted);
		int partner = aligned->alignment.partners[side][at];

		if (!written)
			continue;
		if (partner == NO_PARTNER ||
		    aligned->spoiled[side == FAILING ? at : partner] > negligible)
			return at;
		if (written->start == wanted->start && written->after.hash == wanted->before.hash)
			break;
	}
	return NO_PARTNER;
}

static bool was_written(const struct trace *trace, const struct fingerprint *value)
{
	VEC_EACH (step, &trace->steps)
		VEC_EACH (region, &step->regions)
			if (region->written &&
			    fingerprint_distance(&region->after, value) <= ROUNDING)
				return true;
	return false;
}

/* An earlier step without a partner, which gave this one data that the other side never had. */
static int lone_source(const struct aligned_traces *aligned, enum side side, int position,
		       double size)
{
	int first = NO_PARTNER;

	VEC_EACH (region, &step_at(aligned, side, position)->regions) {
		int writer = last_odd_writer(aligned, side, position, region, size);

		if (writer != NO_PARTNER && (first == NO_PARTNER || writer < first) &&
		    (aligned->alignment.partners[side][writer] != NO_PARTNER ||
		     !was_written(aligned->traces[!side],
				  &written_over(step_at(aligned, side, writer), region)->after)))
			first = writer;
	}
	return first;
}

struct origin origin_of_input(const struct aligned_traces *aligned, int position,
			      const struct region *const regions[2], double size)
{
	struct origin origin = {{NO_PARTNER, NO_PARTNER}, NO_PARTNER};

	for (enum side side = FAILING; side <= PASSING; side++) {
		const int *partners = aligned->alignment.partners[side];
		int reader =
			side == FAILING ? position : aligned->alignment.partners[FAILING][position];
		int writer = last_odd_writer(aligned, side, reader, regions[side], size);

		for (; writer != NO_PARTNER && partners[writer] == NO_PARTNER;
		     writer = lone_source(aligned, side, writer, size))
			origin.lone[side] = writer;
		if (writer != NO_PARTNER)
			return (struct origin){{NO_PARTNER, NO_PARTNER},
					       side == FAILING ? writer : partners[writer]};
	}
	return origin;
}
