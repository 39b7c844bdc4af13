/* Walks the aligned steps, and lists those at which a difference arises. */
#include "verdict/trace_comparison.h"

#include "verdict/step_contrast.h"
#include "verdict/trace_choice.h"
#include "verdict/trace_origins.h"
#include "verdict/trace_unseen.h"

struct walk {
	struct aligned_traces aligned;
	const struct trace *passing;
	struct alignment repeats; /* of the passing runs */
	enum trace_sides sides;
	struct candidates candidates;
	int position;
	struct step_pair pair;
	struct data_contrast data;
	struct call_contrast calls;
	bool settled; /* nothing later could be a better candidate */

	/* Of the steps before this one: */
	bool identical;
	bool differs;
	bool host_misled; /* it has read wrong data, which may explain whatever it does next */
	bool host_swayed; /* or data that differs at all, if only by noise */
	bool derailed; /* one was erratic, after which the data cannot align the rounds of a loop */
	bool unseen_effect; /* a call differed, and may have written memory that it was not given */
	int upload;         /* the first that differed, or NO_PARTNER */
	int moved;          /* likewise, the first whose buffers lie elsewhere */
	bool several_moved; /* in several kernels, as after one more allocation */
};

static const struct step *step_at(const struct walk *walk, enum side side, int position)
{
	return position == NO_PARTNER ? NULL : &walk->aligned.traces[side]->steps.items[position];
}

static const struct kernel *kernel_of(const struct step *step)
{
	return step && step->kind != STEP_GRAPH && step->calls.len ? step->calls.items->kernel
								   : NULL;
}

static bool is_other_call(struct call_contrast calls)
{
	return calls.new_code || (calls.kind && !calls.retuned && !calls.only_struct);
}

static struct candidate *add_candidate(struct walk *walk, enum divergence_kind kind, int position,
				       double size)
{
	const struct step *step = step_at(walk, FAILING, position);
	struct candidate candidate = {
		{.step = step, .kernel = kernel_of(step)}, .size = size, .position = position};

	candidate.finding.result.solid = walk->identical;
	candidate.finding.result.divergence =
		(struct divergence){.kind = kind, .in_graph = step->kind == STEP_GRAPH};
	VEC_PUSH(&walk->candidates, candidate);
	return VEC_LAST(&walk->candidates);
}

/* Of a difference in what the host did. */
static enum standing host_standing(const struct walk *walk)
{
	return walk->host_swayed ? DOUBTFUL : EXPLAINED;
}

static void add_host_data(struct walk *walk, int position, double size)
{
	struct candidate *candidate;

	/* A table of addresses differs with the place of each buffer. */
	if (step_at(walk, FAILING, position)->indirect)
		return;
	candidate = add_candidate(walk, DIVERGENCE_HOST_DATA, position, size);
	candidate->finding.kernel = NULL;
	candidate->finding.result.divergence.in_graph = false;
	candidate->finding.result.solid |= candidate->finding.step->kind == STEP_UPLOAD;
	candidate->standing = is_other_call(walk->calls) ? DOUBTFUL : host_standing(walk);
}

static void note_new_code(struct walk *walk, struct candidate *candidate, bool retuned)
{
	const struct kernel *kernel = candidate->finding.kernel;
	/* Its lines are known and none is guilty, as with an autotuner's cached choice. */
	bool untouched = walk->sides == SIDES_DIFFER_GUILTY && kernel && kernel->file;

	candidate->finding.result.divergence.code_changed = true;
	candidate->finding.result.solid = true;
	if (kernel && kernel->edited)
		candidate->standing = candidate->size > ROUNDING ? EDITED : DOUBTFUL;
	else if (candidate->size > (retuned ? SLIGHT : ROUNDING))
		candidate->standing = untouched && candidate->size <= SLIGHT ? DOUBTFUL : EXPLAINED;
	if (untouched && !kernel->edited &&
	    candidate->finding.result.divergence.kind == DIVERGENCE_OUTPUT)
		candidate->blurred |= walk->data.blur > ROUNDING;
	walk->settled |= candidate->standing == EDITED;
}

/* Where the step's own work differs by more than its inputs do. */
static void take_own_difference(struct walk *walk)
{
	struct call_contrast calls = walk->calls;
	const struct data_contrast *data = &walk->data;
	bool exact = data->inputs == 0 && data->inputs_equal;
	bool called_otherwise = calls.kind && !calls.retuned && (exact || !calls.only_struct);
	struct candidate *candidate;

	if (!calls.new_code && (walk->host_misled || data->own <= ROUNDING) &&
	    !(called_otherwise && exact && !walk->host_misled))
		return;
	if (!calls.new_code && !called_otherwise && walk->upload != NO_PARTNER && exact) {
		/* As for a constant of the module, which is no argument. */
		add_host_data(walk, walk->upload, data->own);
		return;
	}
	if (!calls.new_code && !called_otherwise &&
	    (!exact || walk->unseen_effect || (data->noise > 0 && data->own == 1) ||
	     (calls.retuned && data->own <= SLIGHT)))
		return;
	candidate = add_candidate(walk, called_otherwise ? calls.kind : DIVERGENCE_OUTPUT,
				  walk->position, data->own);
	candidate->finding.result.divergence.inputs_equal = exact;
	candidate->blurred = data->own <= STANDS_OUT * data->blur;
	candidate->erratic = !calls.kind && data->start_equal && data->noise <= ROUNDING;
	walk->derailed |= candidate->erratic;
	if (calls.kind && (calls.new_code || called_otherwise))
		candidate->finding.kernel = calls.kernel;
	candidate->finding.by_code = calls.new_code && !calls.also_arguments;
	if (calls.new_code)
		note_new_code(walk, candidate, calls.retuned);
	else if (called_otherwise && walk->pair.again && data->own > ROUNDING)
		candidate->standing = host_standing(walk);
}

/* The failing step that would have come after the dropped one. */
static int position_after(const struct walk *walk, int dropped)
{
	while (walk->aligned.alignment.partners[PASSING][dropped] == NO_PARTNER)
		dropped++;
	return walk->aligned.alignment.partners[PASSING][dropped];
}

static bool has_variants(const struct walk *walk, const struct kernel *kernel)
{
	for (enum side side = FAILING; kernel && side <= PASSING; side++)
		VEC_EACH (other, &walk->aligned.traces[side]->kernels)
			if (string_equals((*other)->name, kernel->name) &&
			    (*other)->code != kernel->code)
				return true;
	return false;
}

static void take_lone_steps(struct walk *walk, struct origin origin, double size)
{
	const struct step *added = step_at(walk, FAILING, origin.lone[FAILING]);
	const struct step *dropped = step_at(walk, PASSING, origin.lone[PASSING]);
	bool new_code = kernel_of(added) && code_is_new(kernel_of(added), walk->passing);
	bool steady = !dropped || walk->repeats.partners[0][origin.lone[PASSING]] != NO_PARTNER;
	struct candidate *candidate;
	bool tuned;

	/* An autotuner has launched all its candidates on both sides, and may pick any. */
	tuned = added && dropped ? !new_code
				 : has_variants(walk, kernel_of(added ? added : dropped));
	steady &= !tuned || size > SLIGHT;
	if (!new_code && (walk->host_misled || walk->derailed || !steady || size <= ROUNDING))
		return;
	/* A launch that has only moved replaces nothing. */
	if (added && dropped && !new_code && kernels_match(kernel_of(added), kernel_of(dropped)) &&
	    added->kind != STEP_UPLOAD)
		return;
	if (added && added->kind == STEP_UPLOAD) {
		add_host_data(walk, origin.lone[FAILING], size);
		return;
	}
	candidate = add_candidate(
		walk,
		!added    ? DIVERGENCE_DROPPED
		: dropped ? DIVERGENCE_REPLACED
			  : DIVERGENCE_ADDED,
		added ? origin.lone[FAILING] : position_after(walk, origin.lone[PASSING]), size);
	if (added) {
		candidate->finding.replaced = kernel_of(dropped);
	} else if (dropped) {
		candidate->finding.step = NULL;
		candidate->finding.dropped = dropped;
		candidate->finding.kernel = kernel_of(dropped);
		candidate->finding.result.divergence.in_graph = dropped->kind == STEP_GRAPH;
	}
	candidate->finding.by_code = new_code && kernel_of(added)->edited;
	if (new_code)
		note_new_code(walk, candidate, false);
	else if (!added || !dropped)
		candidate->standing = tuned ? DOUBTFUL : host_standing(walk);
}

static void explain_input(struct walk *walk, const struct region *region, double size)
{
	const struct region *regions[] = {region, region_like(walk->pair.passing, region)};
	struct origin origin = origin_of_input(&walk->aligned, walk->position, regions, size);
	const struct step *source = step_at(walk, FAILING, origin.spoiled);
	bool first = !source && walk->identical && size > ROUNDING;

	if (origin.lone[FAILING] != NO_PARTNER || origin.lone[PASSING] != NO_PARTNER)
		take_lone_steps(walk, origin, size);
	else if (source && source->kind == STEP_UPLOAD && !walk->host_misled)
		add_host_data(walk, origin.spoiled, size);
	else if (first && walk->moved != NO_PARTNER && !walk->several_moved)
		add_candidate(walk, DIVERGENCE_ARGUMENTS, walk->moved, size);
	else if (first && region->on_host && !walk->unseen_effect)
		add_host_data(walk, walk->position, size);
}

static void note_move(struct walk *walk)
{
	const struct kernel *first = kernel_of(step_at(walk, FAILING, walk->moved));

	if (walk->moved == NO_PARTNER)
		walk->moved = walk->position;
	else
		walk->several_moved |= first != kernel_of(walk->pair.failing);
}

/* A struct's padding is often junk, so it counts only where the step's work is not to be seen. */
static bool is_called_otherwise(const struct walk *walk)
{
	VEC_EACH (region, &walk->pair.failing->regions)
		if (region->written && walk->calls.only_struct)
			return false;
	return walk->calls.kind;
}

static void take_step(struct walk *walk)
{
	const struct step *step = walk->pair.failing;
	const struct data_contrast *data = &walk->data;
	bool matters = data->outputs > 0 || step->kind == STEP_DOWNLOAD;

	if (data->moved)
		note_move(walk);
	if (step->kind == STEP_UPLOAD) {
		if (walk->upload == NO_PARTNER && data->outputs > 0 && !walk->host_misled)
			walk->upload = walk->position;
	} else if (data->own > STANDS_OUT * data->inputs &&
		   (data->own > ROUNDING || (data->inputs == 0 && data->inputs_equal))) {
		take_own_difference(walk);
	} else if (matters) {
		VEC_EACH (region, &step->regions)
			if (input_distance(&walk->pair, region) > 0)
				explain_input(walk, region, input_distance(&walk->pair, region));
	}
	walk->aligned.spoiled[walk->position] = data->outputs;
	walk->aligned.called_otherwise[walk->position] = is_called_otherwise(walk);
	walk->differs |= data->inputs > 0 || data->outputs > 0;
	walk->identical &= data->identical;
	walk->host_misled |= step->kind == STEP_DOWNLOAD && data->inputs > ROUNDING;
	walk->host_swayed |= step->kind == STEP_DOWNLOAD && !data->identical;
	walk->unseen_effect |= is_other_call(walk->calls);
}

static void walk_through(struct walk *walk)
{
	const struct trace *failing = walk->aligned.traces[FAILING];

	for (int at = 0; (size_t)at < failing->steps.len && !walk->settled; at++) {
		int partner = walk->aligned.alignment.partners[FAILING][at], again;

		if (partner == NO_PARTNER)
			continue;
		again = walk->repeats.partners[0][partner];
		walk->position = at;
		walk->pair = (struct step_pair){
			step_at(walk, FAILING, at), step_at(walk, PASSING, partner),
			again == NO_PARTNER ? NULL : &walk->passing[1].steps.items[again]};
		walk->data = contrast_data(&walk->pair);
		walk->calls = contrast_calls(&walk->pair, walk->passing);
		take_step(walk);
	}
}

/* `walk` has only its traces, alignments and sides. */
static struct trace_finding find(struct walk walk)
{
	size_t steps = walk.aligned.traces[FAILING]->steps.len;
	struct trace_finding finding;
	struct divergence *divergence = &finding.result.divergence;

	walk.aligned.spoiled = xcalloc(steps + 1, sizeof(double));
	walk.aligned.called_otherwise = xcalloc(steps + 1, sizeof(bool));
	walk.identical = true;
	walk.upload = walk.moved = NO_PARTNER;
	walk_through(&walk);
	finding = candidates_choose(&(struct choosing){
		&walk.candidates, walk.aligned.traces[FAILING], walk.passing, walk.sides});
	finding.result.differs = walk.differs;
	divergence->unseen_inputs =
		divergence->kind && may_stem_from_unseen(&walk.aligned, &finding, walk.sides);
	divergence->confirmed &= !divergence->unseen_inputs;
	free(walk.aligned.spoiled);
	free(walk.aligned.called_otherwise);
	VEC_RELEASE(&walk.candidates);
	return finding;
}

struct trace_finding traces_compare(const struct trace *failing, const struct trace passing[2],
				    enum trace_sides sides)
{
	struct walk walk = {{{failing, &passing[0]}, traces_align(failing, &passing[0])},
			    passing,
			    traces_align(&passing[0], &passing[1]),
			    sides};
	struct trace_finding finding = find(walk);
	enum divergence_kind kind = finding.result.divergence.kind;

	/* In a loop, one launch too many can look like the rest of a round gone missing. */
	if (kind == DIVERGENCE_ADDED || kind == DIVERGENCE_DROPPED || kind == DIVERGENCE_REPLACED) {
		struct trace_finding by_data = finding;

		traces_realign(&walk.aligned.alignment, failing, &passing[0], finding.position);
		finding = find(walk);
		finding.result.divergence.confirmed &=
			finding.result.divergence.kind == kind &&
			kernels_match(finding.kernel, by_data.kernel);
	}
	finding.result.settled = finding.result.solid && finding.result.divergence.confirmed;
	/*
	 * The host may draw its data, an argument or the next kernel from a few, and two runs then
	 * agree by chance. More runs would prove nothing, as forks share what an import drew.
	 */
	finding.awaits_line =
		finding.result.divergence.confirmed && sides != SIDES_ALIKE && !finding.by_code;
	finding.result.divergence.confirmed &= !finding.awaits_line;
	alignment_release(&walk.aligned.alignment);
	alignment_release(&walk.repeats);
	return finding;
}
