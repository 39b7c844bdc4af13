#include "verdict/step_contrast.h"

#include <float.h>
#include <math.h>

static const struct fingerprint nothing;

/* Between what was added to `from_a` and to `from_b`, relative to the results. */
static double distance_of_changes(const struct fingerprint *from_a, const struct fingerprint *a,
				  const struct fingerprint *from_b, const struct fingerprint *b)
{
	double sum = 0, scale = MAX(a->square, b->square) * PROJECTIONS;

	if (a->hash - from_a->hash == b->hash - from_b->hash)
		return 0;
	if (a->wild - from_a->wild != b->wild - from_b->wild)
		return 1;
	for (int at = 0; at < PROJECTIONS; at++)
		sum += pow(a->projections[at] - from_a->projections[at] -
				   (b->projections[at] - from_b->projections[at]),
			   2);
	return sum > 0 ? fmin(1, fmax(DBL_EPSILON, sqrt(sum / scale))) : DBL_EPSILON;
}

double fingerprint_distance(const struct fingerprint *a, const struct fingerprint *b)
{
	return distance_of_changes(&nothing, a, &nothing, b);
}

static double distance_before(const struct region *a, const struct region *b)
{
	return fingerprint_distance(&a->before, &b->before);
}

static double distance_after(const struct region *a, const struct region *b)
{
	return fingerprint_distance(&a->after, &b->after);
}

/* It may have overwritten different junk, or left different neighbours as they were. */
static double own_distance(const struct region *a, const struct region *b)
{
	return fmin(distance_after(a, b),
		    distance_of_changes(&a->before, &a->after, &b->before, &b->after));
}

const struct region *region_like(const struct step *step, const struct region *region)
{
	if (step)
		VEC_EACH (other, &step->regions)
			if (other->slot == region->slot)
				return other;
	return NULL;
}

static double beyond_noise(const struct step_pair *pair, const struct region *region,
			   double (*distance)(const struct region *, const struct region *))
{
	const struct region *passing = region_like(pair->passing, region);
	const struct region *again = region_like(pair->again, region);
	double size = passing ? distance(region, passing) : 0;
	double noise = passing && again ? distance(passing, again) : 0;

	return noise == 0 || size > fmax(ROUNDING, STANDS_OUT * noise) ? size : 0;
}

double input_distance(const struct step_pair *pair, const struct region *region)
{
	return beyond_noise(pair, region, distance_before);
}

static bool lie_alike(const struct region *a, const struct region *b)
{
	return a->allocation == b->allocation && a->offset == b->offset;
}

/* Such as a seed or the time. */
static bool has_varying_argument(const struct step_pair *pair)
{
	if (!pair->again || pair->again->calls.len != pair->passing->calls.len)
		return false;
	for (size_t call = 0; call < pair->passing->calls.len; call++) {
		const struct kernel_call *a = &pair->passing->calls.items[call];
		const struct kernel_call *b = &pair->again->calls.items[call];

		for (size_t at = 0; at < MIN(a->arguments.len, b->arguments.len); at++)
			if (!a->arguments.items[at].is_struct &&
			    a->arguments.items[at].value != b->arguments.items[at].value)
				return true;
	}
	return false;
}

struct data_contrast contrast_data(const struct step_pair *pair)
{
	struct data_contrast data = {.inputs_equal = true, .start_equal = true, .identical = true};

	VEC_EACH (region, &pair->failing->regions) {
		const struct region *passing = region_like(pair->passing, region);
		const struct region *again = region_like(pair->again, region);
		double noise;
		bool equal, written;

		if (!passing)
			continue;
		equal = region->before.hash == passing->before.hash;
		written = region->written || passing->written;
		data.start_equal &= equal;
		data.identical &= equal && region->after.hash == passing->after.hash;
		data.moved |= again && lie_alike(passing, again) && !lie_alike(region, passing);
		data.inputs = fmax(data.inputs, input_distance(pair, region));
		/* What it overwrites is junk if the result does not vary with it. */
		if (!written || !again || distance_after(passing, again) > 0) {
			data.inputs_equal &= equal;
			data.blur = fmax(data.blur, distance_before(region, passing));
		}
		if (!written)
			continue;
		noise = again ? own_distance(passing, again) : 0;
		data.noise = fmax(data.noise, noise);
		/* Random data may be close in the passing runs by chance. */
		if (noise > 0 && pair->failing->kind == STEP_UPLOAD)
			continue;
		data.outputs = fmax(data.outputs, beyond_noise(pair, region, distance_after));
		data.own = fmax(data.own, beyond_noise(pair, region, own_distance));
	}
	data.inputs_equal &= data.noise == 0 || !has_varying_argument(pair);
	return data;
}

bool code_is_new(const struct kernel *kernel, const struct trace passing[2])
{
	for (int run = 0; run < 2; run++)
		VEC_EACH (known, &passing[run].kernels)
			if ((*known)->code == kernel->code)
				return false;
	return kernel->code != 0;
}

static bool same_dimensions(const struct kernel_call *a, const struct kernel_call *b)
{
	return memcmp(a->dimensions, b->dimensions, sizeof(a->dimensions)) == 0;
}

static bool arguments_differ(const struct kernel_call *call, const struct kernel_call *passing,
			     const struct kernel_call *again, bool structs)
{
	if (call->arguments.len != passing->arguments.len ||
	    call->arguments.len != again->arguments.len)
		return false;
	for (size_t at = 0; at < call->arguments.len; at++)
		if (call->arguments.items[at].is_struct == structs &&
		    call->arguments.items[at].value != passing->arguments.items[at].value &&
		    passing->arguments.items[at].value == again->arguments.items[at].value)
			return true;
	return false;
}

static struct call_contrast contrast_call(const struct kernel_call *call,
					  const struct kernel_call *passing,
					  const struct kernel_call *again)
{
	if (arguments_differ(call, passing, again, false))
		return (struct call_contrast){DIVERGENCE_ARGUMENTS, call->kernel};
	if (call->kernel->code != passing->kernel->code || !same_dimensions(passing, again))
		return (struct call_contrast){DIVERGENCE_OUTPUT, call->kernel, .retuned = true};
	if (!same_dimensions(call, passing))
		return (struct call_contrast){DIVERGENCE_DIMENSIONS, call->kernel};
	if (arguments_differ(call, passing, again, true))
		return (struct call_contrast){DIVERGENCE_ARGUMENTS, call->kernel,
					      .only_struct = true};
	return (struct call_contrast){0};
}

static int weight_of(struct call_contrast contrast)
{
	if (!contrast.kind)
		return 0;
	if (contrast.new_code)
		return contrast.kernel && contrast.kernel->edited ? 5 : 4;
	return contrast.retuned ? 1 : contrast.only_struct ? 2 : 3;
}

/* A graph's kernel is named only if no other differs as much. */
struct choice {
	struct call_contrast best;
	bool shared;
};

static void consider(struct choice *choice, struct call_contrast next)
{
	if (weight_of(next) > weight_of(choice->best))
		*choice = (struct choice){next};
	else if (next.kernel && choice->best.kernel && weight_of(next) == weight_of(choice->best))
		choice->shared |= !string_equals(next.kernel->name, choice->best.kernel->name);
}

static int count_calls(const struct step *step, const char *name)
{
	int count = 0;

	VEC_EACH (call, &step->calls)
		count += string_equals(call->kernel->name, name);
	return count;
}

static void consider_surplus(struct choice *choice, const struct step *more,
			     const struct step *fewer, enum divergence_kind kind)
{
	VEC_EACH (call, &more->calls)
		if (count_calls(more, call->kernel->name) > count_calls(fewer, call->kernel->name))
			consider(choice, (struct call_contrast){kind, call->kernel});
}

struct call_contrast contrast_calls(const struct step_pair *pair, const struct trace passing[2])
{
	const struct step *step = pair->failing, *again = pair->passing;
	bool alike = step->calls.len == pair->passing->calls.len;
	struct choice choice = {0};

	if (pair->again && pair->again->calls.len == again->calls.len)
		again = pair->again;
	for (size_t at = 0; at < step->calls.len; at++) {
		const struct kernel_call *call = &step->calls.items[at];
		const struct kernel_call *partner = alike ? &pair->passing->calls.items[at] : call;

		if (code_is_new(call->kernel, passing))
			consider(&choice,
				 (struct call_contrast){
					 DIVERGENCE_OUTPUT, call->kernel, true,
					 !same_dimensions(call, partner),
					 .also_arguments =
						 alike &&
						 arguments_differ(call, partner,
								  &again->calls.items[at], false)});
		else if (alike)
			consider(&choice, contrast_call(call, partner, &again->calls.items[at]));
	}
	if (!alike) {
		consider_surplus(&choice, step, pair->passing, DIVERGENCE_ADDED);
		consider_surplus(&choice, pair->passing, step, DIVERGENCE_DROPPED);
	}
	if (choice.shared)
		choice.best.kernel = NULL;
	/* It is not the graph that is new or missing. */
	if (choice.shared &&
	    (choice.best.kind == DIVERGENCE_ADDED || choice.best.kind == DIVERGENCE_DROPPED))
		choice.best.kind = DIVERGENCE_OUTPUT;
	return choice.best;
}
