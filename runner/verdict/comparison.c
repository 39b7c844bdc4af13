#include "verdict/comparison.h"

enum {
	ENOUGH_AFTER_PRECEDENT = 2,
	WORTH_A_THIRD_LOOK = 2, /* failures here, when trunk has shown none */
};

static void conclude(struct study *study, enum verdict verdict, enum reason reason)
{
	study->verdict = verdict;
	study->reason = reason;
}

static bool is_steady(const struct study *study)
{
	return tally_is_steady(dossier_here(&study->dossier));
}

static void want_here(struct study *study, int runs, enum urgency urgency)
{
	study_want_runs(study, SIDE_CHANGE, study->dossier.setting, runs, urgency);
}

static void want_live(struct study *study, int runs, enum urgency urgency)
{
	study_want_runs(study, SIDE_TRUNK, study->dossier.setting, runs, urgency);
}

/* Live runs only make up what history lacks. */
static void want_trunk(struct study *study, int runs, enum urgency urgency)
{
	const struct baseline *baseline = &study->baseline;

	want_live(study, runs - (baseline->all.runs - baseline->live.runs), urgency);
}

/* Ancestors cannot show that the merge base was still sound, so they alone blame nobody. */
static void blame_change(struct study *study, enum reason reason)
{
	if (study->baseline.base.runs) {
		conclude(study, is_steady(study) ? VERDICT_NEW : VERDICT_NEW_FLAKY, reason);
		return;
	}
	conclude(study, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
	want_live(study, study->dossier.enough, URGENCY_SECOND_LOOK);
}

static void without_trunk_runs(struct study *study)
{
	const struct baseline *baseline = &study->baseline;

	if (baseline->absent || baseline->skipped) {
		conclude(study, is_steady(study) ? VERDICT_NEW : VERDICT_NEW_FLAKY, REASON_TALLIES);
		want_here(study, study->dossier.enough, URGENCY_FIRST_LOOK);
		return;
	}
	if (study->precedent == PRECEDENT_NEW)
		conclude(study, VERDICT_NEW, REASON_SAMPLE);
	else
		conclude(study, VERDICT_UNCOMPARED, REASON_NO_TRUNK);
	want_live(study, 1, URGENCY_FIRST_LOOK);
	if (!is_steady(study))
		want_here(study, study->dossier.enough, URGENCY_FIRST_LOOK);
}

static void against_broken_trunk(struct study *study)
{
	const struct baseline *baseline = &study->baseline;
	int enough = study->dossier.enough;

	if (study->precedent == PRECEDENT_BROKEN)
		enough = MIN(enough, ENOUGH_AFTER_PRECEDENT);
	else if (baseline->live.runs)
		want_here(study, enough, URGENCY_FIRST_LOOK);
	if (baseline->recorded.runs || baseline->live.runs >= enough)
		conclude(study, VERDICT_BROKEN_ON_TRUNK, REASON_TALLIES);
	else
		want_live(study, enough, URGENCY_FIRST_LOOK);
}

/* Whether one failure without a rerun is all that there will be, or need be. */
static bool is_confirmed(const struct study *study)
{
	const struct dossier *dossier = &study->dossier;

	return dossier_here(dossier).runs || study->precedent == PRECEDENT_NEW ||
	       dossier_exhausted(dossier, &dossier->trials[SETTING_ALONE], SIDE_CHANGE);
}

/* True when a few runs a side are all that the verdict needs. */
static bool first_look_decides(struct study *study)
{
	const struct baseline *baseline = &study->baseline;
	struct tally here = dossier_here(&study->dossier);
	bool always_otherwise = baseline->unmatched && baseline->base.runs && !baseline->passes;

	if (always_otherwise || (is_steady(study) && !baseline->base.failures)) {
		if (is_confirmed(study))
			blame_change(study, baseline->other || baseline->base.failures
						    ? REASON_OTHER_CAUSE
						    : REASON_TALLIES);
		if (!baseline->recorded.runs)
			want_live(study, study->dossier.enough, URGENCY_FIRST_LOOK);
		if (!baseline->flaky_before)
			return true;
	}
	if (is_steady(study) && rate_is_far_higher(here, baseline->base)) {
		blame_change(study, REASON_TALLIES);
		return true;
	}
	return false;
}

/* A few failures against none may be a new rare flake, which a longer sample can show. */
static void want_third_look(struct study *study)
{
	struct tally here = dossier_here(&study->dossier);

	if (study->baseline.all.failures || here.failures < WORTH_A_THIRD_LOOK)
		return;
	if (here.runs < THIRD_LOOK_HERE)
		want_here(study, THIRD_LOOK_HERE, URGENCY_SPARE);
	else if (rate_is_higher(here, (struct tally){0, THIRD_LOOK_TRUNK}))
		want_trunk(study, THIRD_LOOK_TRUNK, URGENCY_SPARE);
}

/* The samples are complete, and the rates do not differ. */
static void at_equal_rates(struct study *study)
{
	const struct baseline *baseline = &study->baseline;

	if (!baseline->unmatched) {
		conclude(study, VERDICT_FLAKY, REASON_TALLIES);
	} else if (baseline->other || baseline->all.failures) {
		blame_change(study, REASON_OTHER_CAUSE);
	} else if (baseline->unmatched_severe) {
		blame_change(study, REASON_SEVERE);
	} else {
		conclude(study, VERDICT_FLAKY, REASON_NO_DIFFERENCE);
		want_third_look(study);
	}
}

/* More runs of trunk are pointless once even passes in all of them would show no difference. */
static bool trunk_sample_is_complete(const struct study *study)
{
	struct tally trunk = study->baseline.all;
	struct tally at_best = {trunk.failures, SECOND_LOOK_TRUNK};

	return trunk.runs >= SECOND_LOOK_TRUNK ||
	       (!study->baseline.unmatched &&
		!rate_is_higher(dossier_here(&study->dossier), at_best));
}

/* Short samples excuse only a mild failure that trunk is seen to have about as often. */
static bool is_known_flake(const struct study *study)
{
	const struct dossier *dossier = &study->dossier;
	struct tally here = dossier_here(dossier), trunk = study->baseline.all;
	int least = dossier->opaque ? 1 : FIRST_LOOK;

	return !study->baseline.unmatched && !is_steady(study) &&
	       !cause_is_severe(study->account.source->cause) && here.runs >= least &&
	       trunk.runs >= least && rate_is_compatible(here, trunk);
}

static void take_second_look(struct study *study)
{
	const struct baseline *baseline = &study->baseline;
	struct tally here = dossier_here(&study->dossier);
	bool higher = rate_is_higher(here, baseline->all);

	if (higher)
		blame_change(study, REASON_TALLIES);
	else if (is_known_flake(study))
		conclude(study, VERDICT_FLAKY, REASON_TALLIES);
	if (here.runs < SECOND_LOOK_HERE) {
		if (baseline->all.failures || baseline->all.runs >= study->dossier.enough ||
		    (baseline->flaky_before && baseline->base.runs))
			want_here(study, SECOND_LOOK_HERE, URGENCY_SECOND_LOOK);
	} else if (!trunk_sample_is_complete(study)) {
		if (!higher || baseline->live.runs)
			want_trunk(study, SECOND_LOOK_TRUNK, URGENCY_SECOND_LOOK);
	} else if (!higher) {
		at_equal_rates(study);
	}
}

/* After other tests an error may take another form than alone, as when a compile pool is up. */
static void want_first_form_on_trunk(struct study *study)
{
	const struct dossier *dossier = &study->dossier;
	const struct baseline *baseline = &study->baseline;

	if (baseline->unmatched == dossier->first->cause && baseline->live.failures &&
	    !baseline->replayed && dossier->setting == SETTING_ALONE &&
	    dossier_has_predecessors(dossier) && study->means.trunk)
		VEC_PUSH(&study->steps, (struct step){.urgency = URGENCY_LOCATE,
						      .test = dossier->test->id,
						      .side = SIDE_TRUNK,
						      .purpose = PURPOSE_REPLAY,
						      .count = 1});
}

static void compare_rates(struct study *study)
{
	const struct baseline *baseline = &study->baseline;
	int enough = study->dossier.enough;

	want_here(study, enough, URGENCY_FIRST_LOOK);
	if (study->dossier.setting != SETTING_ALONE)
		want_live(study, 1, URGENCY_FIRST_LOOK);
	want_first_form_on_trunk(study);
	if (first_look_decides(study))
		return;
	if (!baseline->all.failures || baseline->live.runs)
		want_trunk(study, enough, URGENCY_FIRST_LOOK);
	take_second_look(study);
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
static bool has_more_to_compare(const struct account *account)
{
	const struct attempt *source = account->source;

	return account_goes_deeper(account) ||
	       (source->purpose == PURPOSE_DIAGNOSE &&
		source->method.switches & SWITCH_SYNC_LAUNCH && shows_launch(source->cause));
}

static bool diagnoses_agree(const struct cause *here, const struct cause *trunk)
{
	if (!cause_is_gpu_fault(here))
		return cause_same_root(here, trunk);
	return here->kind == trunk->kind && !launched_elsewhere(here, trunk) &&
	       (!here->kernel || !trunk->kernel || string_equals(here->kernel, trunk->kernel));
}

/* Two faults look alike until diagnosis names their kernels; and a wrong sum may be a race. */
static void compare_diagnoses(struct study *study)
{
	const struct attempt *here = study->account.source;
	const struct attempt *trunk = account_on_trunk(&study->account);
	bool trunk_fails = !study->baseline.unmatched;

	if (trunk_fails ? !study->baseline.live.runs : !cause_is_severe(here->cause))
		return;
	if (!trunk)
		study_want_diagnosis(study, SIDE_TRUNK, here->method, URGENCY_FIRST_LOOK);
	if (trunk && ending_is_failure(trunk->ending)) {
		if (!diagnoses_agree(here->cause, trunk->cause))
			blame_change(study, REASON_DEEPER_DIFFERS);
	} else if (trunk && trunk->ending == ENDING_PASSED) {
		/* One pass is what a flaky trunk may well give. */
		if (!trunk_fails || study->verdict == VERDICT_BROKEN_ON_TRUNK)
			blame_change(study, REASON_DEEPER_DIFFERS);
	} else {
		conclude(study, VERDICT_UNCOMPARED, REASON_DEEPER_OPEN);
	}
}

static void tell_apart_by_diagnosis(struct study *study)
{
	const struct attempt *here = study->account.source;
	const struct attempt *trunk = account_on_trunk(&study->account);

	conclude(study, VERDICT_UNCOMPARED, REASON_INDISTINCT);
	if (!has_more_to_compare(&study->account))
		return;
	if (!trunk)
		study_want_diagnosis(study, SIDE_TRUNK, here->method, URGENCY_FIRST_LOOK);
	else if (ending_is_failure(trunk->ending) && !trunk->cause->vague &&
		 !diagnoses_agree(here->cause, trunk->cause))
		blame_change(study, REASON_DEEPER_DIFFERS);
}

static void check_excuse(struct study *study)
{
	const struct dossier *dossier = &study->dossier;

	if (study->verdict == VERDICT_FLAKY && dossier->setting == SETTING_ALONE &&
	    (dossier->suspicions[SETTING_ORDERED] || dossier->suspicions[SETTING_COLD]))
		conclude(study, VERDICT_UNCOMPARED, REASON_SETTING_OPEN);
	else if (study->bisection.state == BISECTION_GOING ||
		 study->bisection.state == BISECTION_STUCK)
		conclude(study, VERDICT_UNCOMPARED, REASON_BISECTION_OPEN);
	else if (has_more_to_compare(&study->account))
		compare_diagnoses(study);
}

void compare_with_trunk(struct study *study)
{
	const struct baseline *baseline = &study->baseline;
	const struct dossier *dossier = &study->dossier;

	conclude(study, VERDICT_UNCOMPARED, REASON_TOO_LITTLE);
	if (!baseline->base.runs && (baseline->absent || baseline->skipped || !baseline->all.runs))
		without_trunk_runs(study);
	else if (baseline->indistinct)
		tell_apart_by_diagnosis(study);
	else if (baseline->base.runs && tally_is_steady(baseline->base) && !baseline->unmatched)
		against_broken_trunk(study);
	else
		compare_rates(study);
	if (!verdict_blocks(study->verdict))
		check_excuse(study);
	/* What a trunk run records is the evidence of later changes. */
	if (dossier->run->facts.on_trunk && study->precedent == PRECEDENT_NONE)
		want_here(study, is_steady(study) ? dossier->enough : SECOND_LOOK_HERE,
			  URGENCY_SPARE);
}
