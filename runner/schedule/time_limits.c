#include "schedule/time_limits.h"

#include "schedule/inner_tests.h"

/* Cold serial compiles and sanitizers are slow, and the switches can make a test hang. */
#define COLD_LEAST_SECONDS 120.0
#define WARM_LEAST_SECONDS 20.0
enum {
	WARM_SLOWDOWN = 10
};

static const struct attempt *first_attempt_of(const struct plan *plan, const struct job *job,
					      int test)
{
	if (inner_is(plan, test))
		test = job->suite->test_of[inner_holder(plan, job->suite, test)];
	return test < 0 ? NULL : test_first_attempt(plan->run->tests.items[test]);
}

/* The longest that it has taken in the job's tree, or -1 when its caches there are still cold. */
static double warm_seconds(const struct plan *plan, const struct job *job, int test)
{
	double longest = -1;

	EACH_ATTEMPT (attempt, plan->run->tests.items[test])
		if (attempt->conditions.tree == job->request.conditions.tree &&
		    attempt->purpose != PURPOSE_DIAGNOSE &&
		    (attempt->ending == ENDING_PASSED || ending_is_failure(attempt->ending)))
			longest = MAX(longest, attempt->duration);
	return longest;
}

/* Sets `ours` when reaching the limit would be no failure of the test's. */
static double limit_of(const struct plan *plan, const struct job *job, int test, double own,
		       bool *ours)
{
	const struct request *request = &job->request;
	const struct attempt *first = first_attempt_of(plan, job, test);
	const struct pace *pace = &job->suite->pace;
	double warm = warm_seconds(plan, job, test), limit;

	*ours = false;
	if (!first || first->ending == ENDING_TIMED_OUT || request->purpose == PURPOSE_FIRST)
		return own;
	limit = MAX(COLD_LEAST_SECONDS,
		    first->duration * instruments[request->conditions.method.tool].slowdown);
	if (request->purpose == PURPOSE_DIAGNOSE || request->purpose == PURPOSE_COLD_CACHE ||
	    request->purpose == PURPOSE_CLEAN)
		return limit;
	if (plan->repeats)
		return own;
	/* Alone, it may pay for a fixture that some other test set up in the first pass. */
	if (warm >= 0)
		limit = MAX(WARM_LEAST_SECONDS + 2 * MAX(pace->warm_up, pace->longest),
			    WARM_SLOWDOWN * MAX(warm, first->duration));
	*ours = own <= 0 || (warm >= 0 && limit < own);
	return *ours ? limit : own;
}

void time_limit_set(const struct plan *plan, const struct job *job,
		    const struct listed_suite *there, struct order *order)
{
	bool ours;

	if (order->goal != GOAL_EACH) {
		order->timeout = limit_of(plan, job, job->request.test,
					  listed_timeout(there, order_subject(order)),
					  &order->limit_is_ours);
		return;
	}
	/* Each keeps its own limit too. */
	order->limit_is_ours = true;
	for (size_t at = 0; at < order->tests.len; at++)
		if (job->request.together.items[at] >= 0)
			order->timeout =
				MAX(order->timeout,
				    limit_of(plan, job, job->request.together.items[at],
					     listed_timeout(there, order->tests.items[at]), &ours));
}
