#include "verdict/assessment.h"

#include "verdict/comparison.h"

enum {
	CHEAP_REPLAY_SECONDS = 20,
	ENOUGH_TOGETHER = 3, /* here, beside the five on trunk */
};

static const struct intvec no_tests;

static const struct intvec *predecessors_in(const struct reruns *reruns, enum setting setting)
{
	if (setting == SETTING_ORDERED)
		return reruns->sequence;
	return reruns->test->scope == SCOPE_PROCESS ? &reruns->first->conditions.after : &no_tests;
}

/* Forks share what was decided at import, so they alone are no fair sample. */
static enum cold_starts cold_starts_for(const struct assessment *assessment,
					const struct trial *trial, int tree, enum setting setting,
					int runs)
{
	const struct reruns *reruns = &assessment->reruns;
	bool began_cold = reruns->first->conditions.start == START_COLD;
	struct tally cold = trial->cold_starts;

	if (setting == SETTING_COLD || (setting == SETTING_ORDERED && began_cold) ||
	    reruns->shortcuts.doubted[tree] & SHORTCUT_PRELOADED)
		return COLD_ALL;
	if (tree == TREE_CHANGE && began_cold && tally_is_steady(trial->tally))
		return COLD_NONE;
	if (!cold.runs)
		return runs > (assessment->precedent == PRECEDENT_NONE ? 1 : 2) ? COLD_ONE
										: COLD_NONE;
	/* So far it fails exactly in the cold starts. */
	return tally_is_steady(cold) && cold.failures == trial->tally.failures &&
			       cold.runs < trial->tally.runs
		       ? COLD_ALL
		       : COLD_NONE;
}

void assessment_want_runs(struct assessment *assessment, int tree, enum setting setting, int runs,
			  enum urgency urgency)
{
	const struct reruns *reruns = &assessment->reruns;
	struct trial trial =
		tree == TREE_CHANGE ? reruns->trials[setting] : assessment->trunk_runs.trial;
	struct step step = {
		.urgency = urgency,
		.test = reruns->test->id,
		.tree = tree,
		.purpose = setting_purposes[setting],
		.method = setting_method(setting),
		.after = predecessors_in(reruns, setting),
		.cold = cold_starts_for(assessment, &trial, tree, setting, runs),
		.count = runs - trial.tally.runs,
		.may_share = setting == SETTING_ALONE && !reruns->opaque &&
			     !(reruns->shortcuts.doubted[tree] & SHORTCUT_TOGETHER),
		.backward = trial.tally.runs % 2 && assessment->precedent == PRECEDENT_NONE,
	};

	if (tree == TREE_CHANGE && runs == FIRST_LOOK && step.may_share &&
	    trial.together == trial.tally.runs && trial.together >= ENOUGH_TOGETHER &&
	    !reruns->run->suites.items[reruns->test->suite].started_by)
		return;
	if (step.count <= 0 || reruns_exhausted(reruns, &trial, tree) ||
	    (tree == TREE_TRUNK && !assessment->resources.trunk))
		return;
	if (tree == TREE_TRUNK && !trial.tally.runs && urgency == URGENCY_FIRST_LOOK) {
		step.urgency = URGENCY_ONE_ON_TRUNK;
		step.count = 1;
	}
	if (tree == TREE_TRUNK && reruns->shortcuts.awaits_sequence) {
		step.tree = TREE_CHANGE;
		step.cold = COLD_NONE;
		step.count = 1;
	}
	/* One at a time, where the next result may well end the trial. */
	if (reruns->opaque || reruns->first->ending == ENDING_TIMED_OUT || trial.timeouts ||
	    trial.voids)
		step.count = 1;
	VEC_PUSH(&assessment->steps, step);
}

void assessment_want_diagnosis(struct assessment *assessment, int tree, struct method method,
			       enum urgency urgency)
{
	const struct reruns *reruns = &assessment->reruns;
	struct step step = {
		.urgency = urgency,
		.test = assessment->diagnosis.subject->id,
		.tree = tree,
		.purpose = PURPOSE_DIAGNOSE,
		.method = method,
		.after = predecessors_in(reruns, reruns->setting),
		.count = 1,
	};

	if (assessment->pollution.state == POLLUTION_DONE)
		step.after = assessment->pollution.owner ? &no_tests : &assessment->pollution.tests;
	/* A fork would find the caches that its siblings have filled. */
	if (reruns->setting == SETTING_COLD)
		step.cold = COLD_ALL;
	if (tree == TREE_CHANGE ? !reruns->run->facts.no_reruns : assessment->resources.trunk)
		VEC_PUSH(&assessment->steps, step);
}

enum urgency assessment_replay_urgency(const struct assessment *assessment, enum urgency if_quick)
{
	const struct reruns *reruns = &assessment->reruns;

	return test_replay_cost(reruns->run, reruns->test) > CHEAP_REPLAY_SECONDS ? URGENCY_DETAIL
										  : if_quick;
}

/* Without any trunk to compare with, a long sample could not change the verdict. */
static void want_suspicion_settled(struct assessment *assessment, enum setting setting,
				   bool at_length)
{
	const struct reruns *reruns = &assessment->reruns;
	struct tally alone = reruns->trials[SETTING_ALONE].tally;
	struct tally there = reruns->trials[setting].tally;
	enum urgency urgency = setting == SETTING_ORDERED
				       ? assessment_replay_urgency(assessment, URGENCY_FIRST_LOOK)
				       : URGENCY_FIRST_LOOK;

	if (there.runs && alone.runs < reruns->enough)
		assessment_want_runs(assessment, TREE_CHANGE, SETTING_ALONE, reruns->enough,
				     urgency);
	else if (!there.runs || alone.runs >= SECOND_LOOK_HERE ||
		 (tally_is_steady(there) && !alone.failures))
		assessment_want_runs(assessment, TREE_CHANGE, setting, there.runs + 1, urgency);
	else if (at_length)
		assessment_want_runs(assessment, TREE_CHANGE, SETTING_ALONE, SECOND_LOOK_HERE,
				     URGENCY_SECOND_LOOK);
}

static void want_setting_found(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	bool at_length = assessment->trunk_runs.all.runs > 1 || reruns->run->facts.on_trunk;

	for (enum setting setting = SETTING_ORDERED; setting < SETTINGS; setting++)
		if (reruns->setting == SETTING_ALONE &&
		    reruns->suspicions[setting] == SUSPICION_OPEN)
			want_suspicion_settled(assessment, setting, at_length);
	if (assessment->pollution.state == POLLUTION_GOING)
		VEC_PUSH(&assessment->steps, (struct step){
						     .urgency = URGENCY_LOCATE,
						     .test = reruns->test->id,
						     .purpose = PURPOSE_REPLAY,

						     .after = &assessment->pollution.tests,
						     .count = 1,
					     });
}

static bool is_new_and_steady(const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	return assessment->verdict == VERDICT_NEW && trunk_runs->base.runs &&
	       !trunk_runs->base.failures &&
	       reruns_here(&assessment->reruns).runs >= assessment->reruns.enough;
}

/* A quarantine is for what trunk does too, so it does not cover a steady crash that is new. */
static void assess_quarantined(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct cause *first = reruns->first->cause;

	/* It may also be the victim of a fault that another test must answer for. */
	if (reruns->first->unfenced && first->sticky)
		want_setting_found(assessment);
	if (cause_is_severe(first) && tally_is_steady(reruns_here(reruns)) &&
	    !cause_is_severe(assessment->trunk_runs.other) &&
	    !assessment->trunk_runs.base.failures) {
		compare_with_trunk(assessment);
		if (is_new_and_steady(assessment) && !assessment->trunk_runs.flaky_before)
			return;
	}
	assessment->verdict = VERDICT_UNSTABLE;
	assessment->reason = REASON_TALLIES;
}

/* A commit of trunk may quarantine what was failing before it, but not what it breaks itself. */
static void apply_added_quarantine(struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct quarantine_entry *entry =
		quarantine_of(reruns->run, assessment->diagnosis.subject, QUARANTINE_ADDED);
	struct tally before = assessment_trunk_tally(assessment);

	if (!entry || !reruns->run->facts.on_trunk || !verdict_blocks(assessment->verdict) ||
	    !before.failures || rate_is_higher(reruns_here(reruns), before) ||
	    (is_new_and_steady(assessment) && cause_is_severe(reruns->first->cause) &&
	     !cause_is_severe(assessment->trunk_runs.other)))
		return;
	assessment->verdict = VERDICT_UNSTABLE;
	assessment->reason = REASON_TALLIES;
}

/* The project has chosen to let it pass, so only the plainest regression blocks. */
static void assess_forgiven(struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	size_t kept = 0;

	compare_with_trunk(assessment);
	if (verdict_blocks(assessment->verdict) &&
	    !(is_new_and_steady(assessment) && trunk_runs->passes == trunk_runs->base.runs)) {
		assessment->verdict = VERDICT_FLAKY;
		if (assessment->reason != REASON_NO_TRUNK)
			assessment->reason = REASON_TALLIES;
	}
	VEC_EACH (step, &assessment->steps)
		if (step->urgency <= URGENCY_FIRST_LOOK)
			assessment->steps.items[kept++] = *step;
	assessment->steps.len = kept;
}

void assessment_init(struct assessment *assessment, const struct run *run, const struct test *test,
		     const struct resources *resources, enum precedent precedent)
{
	*assessment = (struct assessment){.resources = *resources, .precedent = precedent};
	reruns_read(&assessment->reruns, run, test);
	pollution_read(&assessment->pollution, &assessment->reruns);
	diagnosis_read(&assessment->diagnosis, &assessment->reruns, &assessment->pollution);
	trunk_runs_read(&assessment->trunk_runs, &assessment->diagnosis);
	/* What a shared process showed may have been dropped, and must not go unchecked. */
	if (precedent != PRECEDENT_BROKEN || assessment->reruns.shortcuts.reruns[TREE_CHANGE])
		assessment_want_runs(assessment, TREE_CHANGE, SETTING_ALONE, 1, URGENCY_CONFIRM);
	if (quarantine_of(run, assessment->diagnosis.subject, QUARANTINE_ACTIVE)) {
		assess_quarantined(assessment);
	} else if (assessment->reruns.forgiven || assessment->reruns.dropped) {
		assess_forgiven(assessment);
	} else {
		want_setting_found(assessment);
		compare_with_trunk(assessment);
		apply_added_quarantine(assessment);
	}
}

void assessment_release(struct assessment *assessment)
{
	VEC_RELEASE(&assessment->pollution.tests);
	VEC_RELEASE(&assessment->steps);
}

enum verdict assessment_likely_verdict(const struct assessment *assessment)
{
	return assessment->reason == REASON_ORDER_OPEN ||
			       assessment->reason == REASON_ORDER_UNPROVABLE
		       ? VERDICT_BROKEN_ON_TRUNK
		       : assessment->verdict;
}

bool step_compares(const struct step *step)
{
	return step->urgency != URGENCY_SPARE &&
	       (step->purpose != PURPOSE_DIAGNOSE || step->tree == TREE_TRUNK);
}

bool assessment_is_comparing(const struct assessment *assessment)
{
	VEC_EACH (step, &assessment->steps)
		if (step_compares(step))
			return true;
	return false;
}

struct tally assessment_trunk_alike(const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;

	return assessment->verdict == VERDICT_BROKEN_ON_TRUNK ? trunk_runs->base : trunk_runs->all;
}

struct tally assessment_trunk_tally(const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	struct tally tally = {trunk_runs->base.runs - trunk_runs->passes, trunk_runs->base.runs};

	return assessment->verdict == VERDICT_BROKEN_ON_TRUNK
		       ? tally
		       : tally_sum(tally, trunk_runs->ancestors);
}
