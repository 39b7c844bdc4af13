#include "schedule/flake_checks.h"

#include "schedule/follow_up.h"
#include "verdict/rates.h"

/* The rest is left for the search for guilty hunks. */
#define SHARE_OF_BUDGET 0.5

static bool wants_more(const struct plan *plan, const struct test *test)
{
	double seconds = test_first_attempt(test)->duration;
	double left = budget_left(plan) - (1 - SHARE_OF_BUDGET) * budget_seconds(plan);
	int passes = 0;

	/* Such a command is rerun only once. */
	if (plan->run->suites.items[test->suite].reruns_whole)
		return false;
	EACH_ATTEMPT (attempt, test) {
		if (attempt->displaced)
			continue;
		if (attempt->ending != ENDING_PASSED)
			return false;
		passes += attempt->purpose == PURPOSE_CONFIRM;
	}
	/* Fewer runs would show nothing. */
	return passes < SECOND_LOOK_TRUNK && seconds * MAX(FIRST_LOOK - passes, 1) < left;
}

bool flake_checks_next(struct plan *plan)
{
	const struct test *test;

	while (plan->passed_flakes.len &&
	       !wants_more(plan, plan->run->tests.items[*VEC_LAST(&plan->passed_flakes)]))
		plan->passed_flakes.len--;
	if (!plan->passed_flakes.len || plan->jobs.len || plan->stopping || plan->judged)
		return false;
	test = plan->run->tests.items[*VEC_LAST(&plan->passed_flakes)];
	/* Forks would share what was decided at import. */
	VEC_PUSH(&plan->jobs, (struct job){plan_suite_of(plan, test),
					   {test->id, PURPOSE_CONFIRM, {.start = START_COLD}}});
	return true;
}
