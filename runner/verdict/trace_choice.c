#include "verdict/trace_choice.h"

#include "verdict/step_contrast.h"

/* Of two explained differences the earlier is taken, unless it is slight and this much smaller. */
#define DWARFS 30

bool kernels_match(const struct kernel *a, const struct kernel *b)
{
	return a && b ? string_equals(a->name, b->name) : a == b;
}

/* Its new code is probably an autotuner's, since the guilty hunk is in another kernel. */
static bool is_bystander(const struct choosing *choosing, const struct candidate *best)
{
	const struct kernel *kernel = best->finding.kernel;

	if (best->standing < EXPLAINED && best->finding.result.divergence.code_changed && kernel &&
	    !kernel->edited)
		VEC_EACH (other, &choosing->failing->kernels)
			if ((*other)->edited && !kernels_match(*other, kernel))
				return true;
	return false;
}

static const struct candidate *choose(const struct choosing *choosing)
{
	const struct candidate *best = NULL;

	VEC_EACH (next, choosing->candidates)
		if (!best || next->standing > best->standing ||
		    (next->standing == best->standing && best->size < SLIGHT &&
		     next->size > DWARFS * best->size &&
		     !kernels_match(next->finding.kernel, best->finding.kernel)))
			best = next;
	return best && is_bystander(choosing, best) ? NULL : best;
}

/* Any rounding of a double makes the size 1, since its low half is no tame float. */
static bool may_be_harmless(const struct candidate *candidate)
{
	return candidate->size < SLIGHT || candidate->size == 1;
}

/* Other new code may be at fault even where the differences before it have hidden its own. */
static bool is_rival(const struct kernel *other, const struct candidate *best)
{
	const struct kernel *kernel = best->finding.kernel;

	if (best->standing != EDITED)
		return other->edited || may_be_harmless(best);
	return other->edited && may_be_harmless(best) &&
	       !(other->line == kernel->line && string_equals(other->file, kernel->file));
}

static bool has_rival(const struct choosing *choosing, const struct candidate *best)
{
	VEC_EACH (kernel, &choosing->failing->kernels)
		if (is_rival(*kernel, best) && code_is_new(*kernel, choosing->passing) &&
		    !kernels_match(*kernel, best->finding.kernel))
			return true;
	/* It may only magnify an earlier difference, or be small beside a later one. */
	VEC_EACH (other, choosing->candidates)
		if (!kernels_match(other->finding.kernel, best->finding.kernel) &&
		    (other < best ? other->standing + 1 >= best->standing &&
					    !best->finding.result.divergence.inputs_equal
				  : other->standing >= best->standing && may_be_harmless(best)))
			return true;
	return false;
}

/* Processes are traced one after another, so one may have got its error from a later one. */
static bool is_one_process(const struct trace *trace)
{
	return trace->steps.items->process == VEC_LAST(&trace->steps)->process;
}

struct trace_finding candidates_choose(const struct choosing *choosing)
{
	const struct trace *failing = choosing->failing;
	const struct candidate *best = choose(choosing);
	struct trace_finding finding = best ? best->finding : (struct trace_finding){0};
	struct divergence *divergence = &finding.result.divergence;

	if (!best)
		return finding;
	finding.position = (size_t)best->position;
	divergence->launch = trace_launches(failing, finding.position) + 1;
	divergence->launches = trace_launches(failing, failing->steps.len);
	if (choosing->sides == SIDES_ALIKE) {
		bool first = best == choosing->candidates->items;

		divergence->confirmed = first && best->erratic && is_one_process(failing);
		finding.result.solid |= first && divergence->inputs_equal;
	} else {
		divergence->confirmed = choosing->sides == SIDES_DIFFER_GUILTY &&
					best->standing >= EXPLAINED && !best->blurred &&
					!has_rival(choosing, best);
	}
	return finding;
}
