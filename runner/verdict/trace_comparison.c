/*
 * Walks the aligned steps and lists those at which a difference arises. One that the program
 * explains, by new code, other arguments or another sequence, goes before one that it does not.
 */
#include "verdict/trace_comparison.h"

#include "verdict/step_contrast.h"
#include "verdict/trace_origins.h"

/* Up to this, an autotuner's other choice could explain a difference in half precision. */
#define SLIGHT 1e-2
/* Of two explained differences the earlier is taken, unless it is slight and this much smaller. */
#define DWARFS 30

enum standing {
	UNEXPLAINED,
	EXPLAINED,
	EDITED, /* a guilty hunk is among the kernel's own lines */
};

struct candidate {
	struct trace_finding finding;
	enum standing standing;
	double size;
	int position; /* of the failing step at which it shows */
};

struct walk {
	struct aligned_traces aligned;
	const struct trace *passing;
	struct alignment repeats; /* of the passing runs */
	VEC(struct candidate) candidates;
	int position;
	struct step_pair pair;
	struct data_contrast data;

	/* Of the steps before this one: */
	bool identical;
	bool differs;
	bool host_misled;   /* it has read wrong data, which may explain whatever it does next */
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

static void add_host_data(struct walk *walk, int position, double size)
{
	struct candidate *candidate = add_candidate(walk, DIVERGENCE_HOST_DATA, position, size);

	candidate->finding.kernel = NULL;
	candidate->finding.result.divergence.in_graph = false;
	candidate->finding.result.solid |= candidate->finding.step->kind == STEP_UPLOAD;
	candidate->standing = EXPLAINED;
}

static void note_new_code(struct candidate *candidate, bool retuned)
{
	const struct kernel *kernel = candidate->finding.kernel;

	candidate->finding.result.divergence.code_changed = true;
	candidate->finding.result.solid = true;
	if (kernel && kernel->edited)
		candidate->standing = EDITED;
	else if (candidate->size > (retuned ? SLIGHT : ROUNDING))
		candidate->standing = EXPLAINED;
}

/* Where the step's own work differs by more than its inputs do. */
static void take_own_difference(struct walk *walk, struct call_contrast calls)
{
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
	    (!exact || walk->unseen_effect || (calls.retuned && data->own <= SLIGHT)))
		return;
	candidate = add_candidate(walk, called_otherwise ? calls.kind : DIVERGENCE_OUTPUT,
				  walk->position, data->own);
	candidate->finding.result.divergence.inputs_equal = exact;
	if (calls.kind && (calls.new_code || called_otherwise))
		candidate->finding.kernel = calls.kernel;
	if (calls.new_code)
		note_new_code(candidate, calls.retuned);
	else if (called_otherwise && walk->pair.again && data->own > ROUNDING)
		candidate->standing = EXPLAINED;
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

	/* An autotuner has launched all its candidates on both sides, and may pick any. */
	if (added && dropped ? !new_code : has_variants(walk, kernel_of(added ? added : dropped)))
		steady &= size > SLIGHT;
	if (!new_code && (walk->host_misled || !steady || size <= ROUNDING))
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
		candidate->finding.kernel = kernel_of(dropped);
		candidate->finding.result.divergence.in_graph = dropped->kind == STEP_GRAPH;
	}
	if (new_code)
		note_new_code(candidate, false);
	else if (!added || !dropped)
		candidate->standing = EXPLAINED;
}

static void explain_input(struct walk *walk, const struct region *region, double size)
{
	const struct region *regions[] = {region, region_like(walk->pair.passing, region)};
	struct origin origin = origin_of_input(&walk->aligned, walk->position, regions);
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

static bool is_settled(const struct walk *walk)
{
	VEC_EACH (candidate, &walk->candidates)
		if (candidate->standing == EDITED)
			return true;
	return false;
}

static void take_step(struct walk *walk)
{
	const struct step *step = walk->pair.failing;
	const struct data_contrast *data = &walk->data;
	struct call_contrast calls = contrast_calls(&walk->pair, walk->passing);
	bool matters = data->outputs > 0 || step->kind == STEP_DOWNLOAD;

	if (data->moved)
		note_move(walk);
	if (step->kind == STEP_UPLOAD) {
		if (walk->upload == NO_PARTNER && data->outputs > 0 && !walk->host_misled)
			walk->upload = walk->position;
	} else if (data->own > STANDS_OUT * data->inputs &&
		   (data->own > ROUNDING || (data->inputs == 0 && data->inputs_equal))) {
		take_own_difference(walk, calls);
	} else if (matters) {
		VEC_EACH (region, &step->regions)
			if (input_distance(&walk->pair, region) > 0)
				explain_input(walk, region, input_distance(&walk->pair, region));
	}
	walk->aligned.spoiled[walk->position] = data->outputs > 0;
	walk->differs |= data->inputs > 0 || data->outputs > 0;
	walk->identical &= data->identical;
	walk->host_misled |= step->kind == STEP_DOWNLOAD && data->inputs > ROUNDING;
	walk->unseen_effect |=
		calls.new_code || (calls.kind && !calls.retuned && !calls.only_struct);
}

static void walk_through(struct walk *walk)
{
	const struct trace *failing = walk->aligned.traces[FAILING];

	for (int at = 0; (size_t)at < failing->steps.len && !is_settled(walk); at++) {
		int partner = walk->aligned.alignment.partners[FAILING][at], again;

		if (partner == NO_PARTNER)
			continue;
		again = walk->repeats.partners[0][partner];
		walk->position = at;
		walk->pair = (struct step_pair){
			step_at(walk, FAILING, at), step_at(walk, PASSING, partner),
			again == NO_PARTNER ? NULL : &walk->passing[1].steps.items[again]};
		walk->data = contrast_data(&walk->pair);
		take_step(walk);
	}
}

static bool same_kernel(const struct kernel *a, const struct kernel *b)
{
	return a && b ? string_equals(a->name, b->name) : a == b;
}

static const struct candidate *choose(const struct walk *walk)
{
	const struct candidate *best = NULL;

	VEC_EACH (next, &walk->candidates)
		if (!best || next->standing > best->standing ||
		    (next->standing == best->standing && best->size < SLIGHT &&
		     next->size > DWARFS * best->size &&
		     !same_kernel(next->finding.kernel, best->finding.kernel)))
			best = next;
	return best;
}

/* A cached choice of an autotuner's looks like new code too, and makes a slight difference. */
static bool has_rival(const struct walk *walk, const struct candidate *best)
{
	if (best->standing == EDITED || best->size >= SLIGHT)
		return false;
	VEC_EACH (kernel, &walk->aligned.traces[FAILING]->kernels)
		if (code_is_new(*kernel, walk->passing) &&
		    !same_kernel(*kernel, best->finding.kernel))
			return true;
	return false;
}

static struct trace_finding conclude(const struct walk *walk, enum trace_sides sides)
{
	const struct trace *failing = walk->aligned.traces[FAILING];
	const struct candidate *best = choose(walk);
	struct trace_finding finding = best ? best->finding : (struct trace_finding){0};
	struct divergence *divergence = &finding.result.divergence;

	finding.result.differs = walk->differs;
	if (!best)
		return finding;
	finding.position = (size_t)best->position;
	divergence->launch = trace_launches(failing, finding.position) + 1;
	divergence->launches = trace_launches(failing, failing->steps.len);
	if (sides == SIDES_ALIKE) {
		divergence->confirmed = divergence->kind == DIVERGENCE_OUTPUT &&
					divergence->inputs_equal && best == walk->candidates.items;
		finding.result.solid |= divergence->confirmed;
	} else {
		divergence->confirmed = sides == SIDES_DIFFER_GUILTY &&
					best->standing != UNEXPLAINED && !has_rival(walk, best);
	}
	return finding;
}

/* `walk` has only its traces and alignments. */
static struct trace_finding find(struct walk walk, enum trace_sides sides)
{
	struct trace_finding finding;

	walk.aligned.spoiled = xcalloc(walk.aligned.traces[FAILING]->steps.len + 1, sizeof(bool));
	walk.identical = true;
	walk.upload = walk.moved = NO_PARTNER;
	walk_through(&walk);
	finding = conclude(&walk, sides);
	free(walk.aligned.spoiled);
	VEC_RELEASE(&walk.candidates);
	return finding;
}

struct trace_finding traces_compare(const struct trace *failing, const struct trace passing[2],
				    enum trace_sides sides)
{
	struct walk walk = {{{failing, &passing[0]}, traces_align(failing, &passing[0])},
			    passing,
			    traces_align(&passing[0], &passing[1])};
	struct trace_finding finding = find(walk, sides);
	enum divergence_kind kind = finding.result.divergence.kind;

	/* In a loop, one launch too many can look like the rest of a round gone missing. */
	if (kind == DIVERGENCE_ADDED || kind == DIVERGENCE_DROPPED || kind == DIVERGENCE_REPLACED) {
		struct trace_finding by_data = finding;

		traces_realign(&walk.aligned.alignment, failing, &passing[0], finding.position);
		finding = find(walk, sides);
		finding.result.divergence.confirmed &= finding.result.divergence.kind == kind &&
						       same_kernel(finding.kernel, by_data.kernel);
	}
	alignment_release(&walk.aligned.alignment);
	alignment_release(&walk.repeats);
	return finding;
}
