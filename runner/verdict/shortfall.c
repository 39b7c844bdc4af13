/* How much more time the open comparisons would take. */
#include "verdict/order_proof.h"
#include "verdict/suite_order.h"

static int runs_left(const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	struct tally here = reruns_here(reruns), trunk = assessment->trunk_runs.all;
	bool steady = tally_is_steady(here) || reruns->opaque;
	int left = MAX((steady ? reruns->enough : SECOND_LOOK_HERE) - here.runs, 0);

	if (assessment->resources.trunk)
		left += MAX((steady ? reruns->enough : SECOND_LOOK_TRUNK) - trunk.runs, 0);
	return MAX(left, 1);
}

static double seconds_left_for(const struct triage *triage, const struct failure *failure,
			       const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	double each = failure_seconds(triage, failure), replays = 0;

	if (reruns->setting == SETTING_ORDERED)
		each += test_replay_cost(reruns->run, reruns->test);
	else if (reruns->suspicions[SETTING_ORDERED] == SUSPICION_OPEN ||
		 assessment->reason == REASON_SETTING_OPEN)
		replays = test_replay_cost(reruns->run, reruns->test);
	if (assessment->reason == REASON_ORDER_OPEN)
		return 0;
	return runs_left(assessment) * each / (reruns->opaque ? 1 : triage->resources.workers) +
	       replays;
}

/* What trunk's run in order adds to the longest that is already counted for the same process. */
static double order_seconds_for(const struct triage *triage, const struct failure *failure,
				const struct assessment *assessment, double *counted)
{
	const struct reruns *reruns = &assessment->reruns;
	size_t process = (size_t)reruns->first->process;
	double seconds = suite_order_seconds(triage, failure), added;

	if (!assessment->resources.trunk || assessment->trunk_runs.passes ||
	    assessment->trunk_runs.recorded.runs || order_proof_of(reruns) != ORDER_WANTED)
		return 0;
	if (!failure->cost.company || process >= triage->run->first_attempts.len)
		return seconds;
	added = MAX(seconds - counted[process], 0);
	counted[process] += added;
	return added;
}

double triage_seconds_wanted(const struct triage *triage)
{
	double *orders = xcalloc(triage->run->first_attempts.len + 1, sizeof(*orders));
	double seconds = 0;

	VEC_EACH (failure, &triage->failures) {
		struct assessment assessment;

		if (!failure_assess(triage, failure, &assessment))
			continue;
		if (assessment.verdict == VERDICT_UNCOMPARED &&
		    assessment_is_comparing(&assessment))
			seconds += seconds_left_for(triage, failure, &assessment) +
				   order_seconds_for(triage, failure, &assessment, orders);
		assessment_release(&assessment);
	}
	free(orders);
	return seconds;
}
