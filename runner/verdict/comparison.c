#include "verdict/comparison.h"

#include "verdict/drift.h"
#include "verdict/inputs.h"
#include "verdict/order_proof.h"

enum {
	ENOUGH_AFTER_PRECEDENT = 2,
	COLD_REPLAYS = 2,       /* one failure may be the flake itself */
	WORTH_A_THIRD_LOOK = 2, /* failures here, when trunk has shown none */
};

static void conclude(struct assessment *assessment, enum verdict verdict, enum reason reason)
{
	assessment->verdict = verdict;
	assessment->reason = reason;
}

static bool is_steady(const struct assessment *assessment)
{
	return tally_is_steady(reruns_here(&assessment->reruns));
}

static void want_here(struct assessment *assessment, int runs, enum urgency urgency)
{
	assessment_want_runs(assessment, TREE_CHANGE, assessment->reruns.setting, runs, urgency);
}

static void want_live(struct assessment *assessment, int runs, enum urgency urgency)
{
	assessment_want_runs(assessment, TREE_TRUNK, assessment->reruns.setting, runs, urgency);
}

/* Live runs only make up what history lacks. */
static void want_trunk(struct assessment *assessment, int runs, enum urgency urgency)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	want_live(assessment, runs - (trunk_runs->all.runs - trunk_runs->live.runs), urgency);
}

/* Ancestors cannot show that the merge base was still sound, so they alone blame nobody. */
static void blame_change(struct assessment *assessment, enum reason reason)
{
	if (assessment->trunk_runs.base.runs) {
		conclude(assessment, is_steady(assessment) ? VERDICT_NEW : VERDICT_NEW_FLAKY,
			 reason);
		return;
	}
	conclude(assessment, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
	want_live(assessment, assessment->reruns.enough, URGENCY_SECOND_LOOK);
}

static void without_trunk_runs(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	if (trunk_runs->absent || trunk_runs->skipped) {
		conclude(assessment, is_steady(assessment) ? VERDICT_NEW : VERDICT_NEW_FLAKY,
			 REASON_TALLIES);
		want_here(assessment, assessment->reruns.enough, URGENCY_FIRST_LOOK);
		return;
	}
	if (assessment->precedent == PRECEDENT_NEW)
		conclude(assessment, VERDICT_NEW, REASON_SAMPLE);
	else
		conclude(assessment, VERDICT_UNCOMPARED, REASON_NO_TRUNK);
	want_live(assessment, 1, URGENCY_FIRST_LOOK);
	/* Either answer needs these, and they can fill the wait. */
	if (!is_steady(assessment) || assessment->resources.trunk_preparing)
		want_here(assessment, assessment->reruns.enough, URGENCY_FIRST_LOOK);
}

static void against_broken_trunk(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	int enough = assessment->reruns.enough;

	if (assessment->precedent == PRECEDENT_BROKEN)
		enough = MIN(enough, ENOUGH_AFTER_PRECEDENT);
	else if (trunk_runs->live.runs)
		want_here(assessment, enough, URGENCY_FIRST_LOOK);
	if (order_is_a_live_run(&assessment->reruns) &&
	    order_proof_of(&assessment->reruns) == ORDER_WANTED)
		enough--;
	if (trunk_runs->recorded.runs || trunk_runs->live.runs >= enough)
		conclude(assessment, VERDICT_BROKEN_ON_TRUNK, REASON_TALLIES);
	else
		want_live(assessment, enough, URGENCY_FIRST_LOOK);
}

/* Whether one failure without a rerun is all that there will be, or need be. */
static bool is_confirmed(const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;

	return reruns_here(reruns).runs || assessment->precedent == PRECEDENT_NEW ||
	       reruns_exhausted(reruns, &reruns->trials[SETTING_ALONE], TREE_CHANGE);
}

/* True when a few runs a side are all that the verdict needs. */
static bool first_look_decides(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	struct tally here = reruns_here(&assessment->reruns);
	bool always_otherwise =
		trunk_runs->unmatched && trunk_runs->base.runs && !trunk_runs->passes;

	if (always_otherwise || (is_steady(assessment) && !trunk_runs->base.failures)) {
		if (is_confirmed(assessment))
			blame_change(assessment, trunk_runs->other || trunk_runs->base.failures
							 ? REASON_OTHER_CAUSE
							 : REASON_TALLIES);
		if (!trunk_runs->recorded.runs || trunk_runs->live.failures)
			want_live(assessment, assessment->reruns.enough, URGENCY_FIRST_LOOK);
		/* What was recorded on another day and machine may differ for that reason. */
		else if (cause_same_site(trunk_runs->unmatched, trunk_runs->other) ||
			 drift_is_known(&assessment->reruns))
			want_live(assessment, 1, URGENCY_FIRST_LOOK);
		/* A test that fails in several ways may not have shown them all on trunk yet. */
		if (always_otherwise && trunk_runs->base.failures) {
			if (trunk_runs->live.runs && trunk_runs->base.runs < SECOND_LOOK_HERE)
				conclude(assessment, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
			want_live(assessment,
				  MIN(trunk_runs->live.runs + FIRST_LOOK, SECOND_LOOK_HERE),
				  URGENCY_SECOND_LOOK);
		}
		if (!trunk_runs->flaky_before)
			return true;
	}
	if (is_steady(assessment) && rate_is_far_higher(here, trunk_runs->base)) {
		blame_change(assessment, REASON_TALLIES);
		return true;
	}
	return false;
}

/* A few failures against none may be a new rare flake, which a longer sample can show. */
static void want_third_look(struct assessment *assessment)
{
	struct tally here = reruns_here(&assessment->reruns);

	if (assessment->trunk_runs.all.failures || here.failures < WORTH_A_THIRD_LOOK)
		return;
	if (here.runs < THIRD_LOOK_HERE)
		want_here(assessment, THIRD_LOOK_HERE, URGENCY_SPARE);
	else if (rate_is_higher(here, (struct tally){0, THIRD_LOOK_TRUNK}))
		want_trunk(assessment, THIRD_LOOK_TRUNK, URGENCY_SPARE);
}

/* The samples are complete, and the rates do not differ. */
static void at_equal_rates(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	if (!trunk_runs->unmatched) {
		conclude(assessment, VERDICT_FLAKY, REASON_TALLIES);
	} else if (trunk_runs->other || trunk_runs->all.failures) {
		blame_change(assessment, REASON_OTHER_CAUSE);
	} else if (trunk_runs->unmatched_grave) {
		blame_change(assessment, REASON_SEVERE);
	} else {
		conclude(assessment, VERDICT_FLAKY, REASON_NO_DIFFERENCE);
		want_third_look(assessment);
	}
}

/* More runs of trunk are pointless once even passes in all of them would show no difference. */
static bool trunk_sample_is_complete(const struct assessment *assessment)
{
	struct tally trunk = assessment->trunk_runs.all;
	struct tally at_best = {trunk.failures, SECOND_LOOK_TRUNK};

	return trunk.runs >= SECOND_LOOK_TRUNK ||
	       (!assessment->trunk_runs.unmatched &&
		!rate_is_higher(reruns_here(&assessment->reruns), at_best));
}

/* Short samples excuse only a mild failure that trunk is seen to have about as often. */
static bool is_known_flake(const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	struct tally here = reruns_here(reruns), trunk = assessment->trunk_runs.all;
	int least = reruns->opaque ? 1 : FIRST_LOOK;

	return !assessment->trunk_runs.unmatched && !is_steady(assessment) &&
	       !cause_is_severe(assessment->diagnosis.source->cause) && here.runs >= least &&
	       trunk.runs >= least && rate_is_compatible(here, trunk);
}

static void take_second_look(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	struct tally here = reruns_here(&assessment->reruns);
	bool higher = rate_is_higher(here, trunk_runs->all);

	if (higher)
		blame_change(assessment, REASON_TALLIES);
	else if (is_known_flake(assessment))
		conclude(assessment, VERDICT_FLAKY, REASON_TALLIES);
	if (here.runs < SECOND_LOOK_HERE) {
		if (trunk_runs->all.failures || trunk_runs->all.runs >= assessment->reruns.enough ||
		    (trunk_runs->flaky_before && trunk_runs->base.runs))
			want_here(assessment, SECOND_LOOK_HERE, URGENCY_SECOND_LOOK);
	} else if (!trunk_sample_is_complete(assessment)) {
		if (!higher || trunk_runs->live.runs)
			want_trunk(assessment, SECOND_LOOK_TRUNK, URGENCY_SECOND_LOOK);
	} else if (!higher) {
		at_equal_rates(assessment);
	}
}

/* After other tests an error may take another form than alone, as when a compile pool is up. */
static void want_first_form_on_trunk(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	if (trunk_runs->unmatched == reruns->first->cause && trunk_runs->live.failures &&
	    !trunk_runs->replayed && reruns->setting == SETTING_ALONE &&
	    reruns_has_predecessors(reruns) && assessment->resources.trunk)
		VEC_PUSH(&assessment->steps, (struct step){.urgency = URGENCY_LOCATE,
							   .test = reruns->test->id,
							   .tree = TREE_TRUNK,
							   .purpose = PURPOSE_REPLAY,
							   .count = 1});
}

static void compare_rates(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	int enough = assessment->reruns.enough;

	want_here(assessment, enough, URGENCY_FIRST_LOOK);
	if (assessment->reruns.setting != SETTING_ALONE)
		want_live(assessment, 1, URGENCY_FIRST_LOOK);
	/* Trunk may be broken today, whatever was recorded, and only live runs can show that. */
	if (drift_is_known(&assessment->reruns) && trunk_runs->live.runs &&
	    tally_is_steady(trunk_runs->live))
		want_live(assessment, enough, URGENCY_FIRST_LOOK);
	want_first_form_on_trunk(assessment);
	if (first_look_decides(assessment))
		return;
	if (!trunk_runs->all.failures || trunk_runs->live.runs)
		want_trunk(assessment, enough, URGENCY_FIRST_LOOK);
	take_second_look(assessment);
}

static const struct frame *next_call(const struct cause *cause, size_t *at)
{
	while (*at < cause->frames.len) {
		const struct frame *frame = &cause->frames.items[(*at)++];

		if (frame->language == FRAME_PYTHON && !frame->framework && frame->source)
			return frame;
	}
	return NULL;
}

/* Under blocking launches, an error that is not masked is raised by the launch itself. */
static bool shows_launch(const struct cause *cause)
{
	size_t at = 0;

	return cause->sticky && !cause->masked && next_call(cause, &at);
}

static bool launched_elsewhere(const struct cause *here, const struct cause *trunk)
{
	const struct frame *one, *other;
	size_t at_here = 0, at_trunk = 0;

	if (!shows_launch(here) || !shows_launch(trunk))
		return false;
	while ((one = next_call(here, &at_here)) && (other = next_call(trunk, &at_trunk)))
		if (!string_equals(one->source, other->source))
			return true;
	return false;
}

/* Whether diagnosis found something here that could still differ on trunk. */
static bool has_more_to_compare(const struct diagnosis *diagnosis)
{
	const struct attempt *source = diagnosis->source;

	return diagnosis_goes_deeper(diagnosis) ||
	       (source->purpose == PURPOSE_DIAGNOSE &&
		source->conditions.method.switches & SWITCH_SYNC_LAUNCH &&
		shows_launch(source->cause));
}

static bool diagnoses_agree(const struct cause *here, const struct cause *trunk)
{
	if (!cause_is_gpu_fault(here))
		return cause_same_site(here, trunk);
	return here->kind == trunk->kind && !launched_elsewhere(here, trunk) &&
	       (!here->kernel || !trunk->kernel || string_equals(here->kernel, trunk->kernel));
}

/* Two faults look alike until diagnosis names their kernels; and a wrong sum may be a race. */
static void compare_diagnoses(struct assessment *assessment)
{
	const struct attempt *here = assessment->diagnosis.source;
	const struct attempt *trunk = diagnosis_on_trunk(&assessment->diagnosis);
	bool trunk_fails = !assessment->trunk_runs.unmatched;

	if (trunk_fails ? !assessment->trunk_runs.live.runs : !cause_is_severe(here->cause))
		return;
	if (!trunk)
		assessment_want_diagnosis(assessment, TREE_TRUNK, here->conditions.method,
					  URGENCY_FIRST_LOOK);
	if (trunk && ending_is_failure(attempt_evidence(trunk))) {
		if (!diagnoses_agree(here->cause, trunk->cause))
			blame_change(assessment, REASON_DEEPER_DIFFERS);
	} else if (trunk && trunk->ending == ENDING_PASSED) {
		/* One pass is what a flaky trunk may well give. */
		if (!trunk_fails || assessment->verdict == VERDICT_BROKEN_ON_TRUNK)
			blame_change(assessment, REASON_DEEPER_DIFFERS);
	} else {
		conclude(assessment, VERDICT_UNCOMPARED, REASON_DEEPER_OPEN);
	}
}

static void tell_apart_by_diagnosis(struct assessment *assessment)
{
	const struct attempt *here = assessment->diagnosis.source;
	const struct attempt *trunk = diagnosis_on_trunk(&assessment->diagnosis);

	conclude(assessment, VERDICT_UNCOMPARED, REASON_INDISTINCT);
	if (!has_more_to_compare(&assessment->diagnosis))
		return;
	if (!trunk)
		assessment_want_diagnosis(assessment, TREE_TRUNK, here->conditions.method,
					  URGENCY_FIRST_LOOK);
	else if (ending_is_failure(attempt_evidence(trunk)) && !trunk->cause->vague &&
		 !diagnoses_agree(here->cause, trunk->cause))
		blame_change(assessment, REASON_DEEPER_DIFFERS);
}

/* An excuse that rests on ancestors alone needs the flake to be still there. */
static void want_flake_on_base(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	const struct cause *cause = assessment->reruns.first->cause;

	if (assessment->verdict != VERDICT_FLAKY || !trunk_runs->may_be_mended ||
	    trunk_runs->base.failures ||
	    !(cause_is_severe(cause) || cause_is_gross(cause) ||
	      rate_is_higher(reruns_here(&assessment->reruns),
			     (struct tally){0, SECOND_LOOK_TRUNK})))
		return;
	if (!trunk_runs->base.runs && assessment->reruns.test->evidence->may_undo_a_fix)
		conclude(assessment, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
	want_live(assessment, MIN(trunk_runs->live.runs + FIRST_LOOK, SECOND_LOOK_TRUNK),
		  URGENCY_SECOND_LOOK);
}

/* Until the places tell, only a far higher rate of failures of any kind can. */
static void want_places_of_crash(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	struct tally trunk = {trunk_runs->base.runs - trunk_runs->passes, trunk_runs->base.runs};

	if (rate_is_far_higher(reruns_here(&assessment->reruns), trunk)) {
		blame_change(assessment, REASON_TALLIES);
		return;
	}
	conclude(assessment, VERDICT_UNCOMPARED, REASON_WANDERING);
	want_here(assessment, FIRST_LOOK, URGENCY_FIRST_LOOK);
	if (!is_steady(assessment))
		want_here(assessment, SECOND_LOOK_HERE, URGENCY_SECOND_LOOK);
	want_live(assessment, MIN(trunk_runs->live.runs + FIRST_LOOK, SECOND_LOOK_TRUNK),
		  URGENCY_SECOND_LOOK);
}

static void want_clean_rerun(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct attempt_details *rerun = reruns_leftover(reruns);

	conclude(assessment, VERDICT_UNCOMPARED, REASON_LEFTOVER);
	if (rerun->doubtful && !rerun->unwatched && reruns_clean(reruns).runs < COLD_REPLAYS)
		VEC_PUSH(&assessment->steps,
			 (struct step){.urgency = URGENCY_FIRST_LOOK,
				       .test = reruns->test->id,
				       .purpose = PURPOSE_CLEAN,
				       .method = setting_method(SETTING_COLD),
				       .after = &reruns->first->conditions.after,
				       .cold = COLD_ALL,
				       .count = 1});
}

static void check_excuse(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;

	if (assessment->verdict == VERDICT_FLAKY && reruns->setting == SETTING_ALONE &&
	    (reruns->suspicions[SETTING_ORDERED] || reruns->suspicions[SETTING_COLD]))
		conclude(assessment, VERDICT_UNCOMPARED, REASON_SETTING_OPEN);
	else if (reruns->needs_order && reruns->setting == SETTING_ALONE)
		conclude(assessment, VERDICT_UNCOMPARED, REASON_PASSES_IN_ORDER);
	else if (assessment->verdict == VERDICT_FLAKY && !assessment->trunk_runs.all.failures &&
		 reruns_leftover(reruns))
		want_clean_rerun(assessment);
	else if (assessment->trunk_runs.spoiled && is_steady(assessment) &&
		 !assessment->trunk_runs.recorded.failures)
		conclude(assessment, VERDICT_UNCOMPARED, REASON_TRUNK_SPOILED);
	else if (assessment->pollution.state == POLLUTION_GOING ||
		 assessment->pollution.state == POLLUTION_STUCK)
		conclude(assessment, VERDICT_UNCOMPARED, REASON_POLLUTION_OPEN);
	else if (has_more_to_compare(&assessment->diagnosis))
		compare_diagnoses(assessment);
}

/* Live runs are alone, where a test that relies on an earlier one fails in any tree. */
static void check_suite_order(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	enum order_proof proof;

	/* A failure that was let pass would not block whatever trunk does. */
	if (assessment->verdict != VERDICT_BROKEN_ON_TRUNK || reruns->setting != SETTING_ALONE ||
	    assessment->trunk_runs.recorded.runs || reruns->forgiven || reruns->dropped ||
	    (proof = order_proof_of(reruns)) == ORDER_PROVED)
		return;
	conclude(assessment, VERDICT_UNCOMPARED,
		 proof == ORDER_WANTED ? REASON_ORDER_OPEN : REASON_ORDER_UNPROVABLE);
	if (proof == ORDER_WANTED && !assessment_is_comparing(assessment) &&
	    assessment->resources.trunk)
		VEC_PUSH(&assessment->steps, (struct step){.urgency = assessment_replay_urgency(
								   assessment, URGENCY_LOCATE),
							   .test = reruns->test->id,
							   .tree = TREE_TRUNK,
							   .purpose = PURPOSE_REPLAY,
							   .count = 1,
							   .in_order = true,
							   .earns_time = true});
}

/* A failure that nothing else has brought back may need its order and cold caches together. */
static void check_cold_order(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	struct trial trial = reruns_cold_replays(reruns);
	struct tally cold = trial.tally;

	if (assessment->verdict != VERDICT_FLAKY || reruns_here(reruns).failures ||
	    assessment->trunk_runs.all.failures || !reruns->sequence ||
	    reruns->setting != SETTING_ALONE || reruns->forgiven || reruns->dropped ||
	    reruns->run->facts.excuses_alone || cold.failures < cold.runs)
		return;
	conclude(assessment, VERDICT_UNCOMPARED,
		 cold.runs < COLD_REPLAYS ? REASON_SETTING_OPEN : REASON_COLD_IN_ORDER);
	if (cold.runs < COLD_REPLAYS && !reruns_exhausted(reruns, &trial, TREE_CHANGE))
		VEC_PUSH(&assessment->steps, (struct step){.urgency = assessment_replay_urgency(
								   assessment, URGENCY_SECOND_LOOK),
							   .test = reruns->test->id,
							   .purpose = PURPOSE_COLD_CACHE,
							   .method = setting_method(SETTING_COLD),
							   .after = reruns->sequence,
							   .cold = COLD_ALL,
							   .count = 1,
							   .earns_time = true});
}

/* Reruns show whether the number that differs is noise, and live runs give what a record lacks. */
static void want_proof(struct assessment *assessment)
{
	conclude(assessment, VERDICT_UNCOMPARED, REASON_UNPROVED);
	want_here(assessment, assessment->reruns.enough, URGENCY_FIRST_LOOK);
	want_live(assessment, assessment->reruns.enough, URGENCY_FIRST_LOOK);
}

/* Trunk never passes, and shows every failure seen here. It may fail in further ways too. */
static bool is_broken_on_trunk(const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	int runs = MAX(reruns_here(&assessment->reruns).runs, assessment->reruns.enough);

	return trunk_runs->base.failures && !trunk_runs->passes && !trunk_runs->unmatched &&
	       rate_is_compatible((struct tally){runs, runs}, trunk_runs->base);
}

void compare_with_trunk(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	const struct reruns *reruns = &assessment->reruns;

	conclude(assessment, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
	if (!trunk_runs->base.runs &&
	    (trunk_runs->absent || trunk_runs->skipped || !trunk_runs->all.runs))
		without_trunk_runs(assessment);
	else if (trunk_runs->wandering == WANDERING_OPEN)
		want_places_of_crash(assessment);
	else if (trunk_runs->indistinct)
		tell_apart_by_diagnosis(assessment);
	else if (trunk_runs->unproved && !trunk_runs->differs && !trunk_runs->passes)
		want_proof(assessment);
	else if (is_broken_on_trunk(assessment))
		against_broken_trunk(assessment);
	else
		compare_rates(assessment);
	if (!verdict_blocks(assessment->verdict))
		check_excuse(assessment);
	want_flake_on_base(assessment);
	check_suite_order(assessment);
	check_cold_order(assessment);
	/* What a trunk run records is the evidence of later changes. */
	if (reruns->run->facts.on_trunk && assessment->precedent == PRECEDENT_NONE)
		want_here(assessment,
			  is_steady(assessment) && !reruns_vary(reruns) ? reruns->enough
									: SECOND_LOOK_HERE,
			  URGENCY_SPARE);
}
