/* How much more time the open comparisons would take. */
#include "verdict/triage_state.h"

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
	else if (reruns->suspicions[SETTING_ORDERED] == SUSPICION_OPEN)
		replays = test_replay_cost(reruns->run, reruns->test);
	return runs_left(assessment) * each / (reruns->opaque ? 1 : triage->resources.workers) +
	       replays;
}

double triage_seconds_wanted(const struct triage *triage)
{
	double seconds = 0;

	VEC_EACH (failure, &triage->failures) {
		struct assessment assessment;

		if (!failure_assess(triage, failure, &assessment))
			continue;
		if (assessment.verdict == VERDICT_UNCOMPARED &&
		    assessment_is_comparing(&assessment))
			seconds += seconds_left_for(triage, failure, &assessment);
		assessment_release(&assessment);
	}
	return seconds;
}
