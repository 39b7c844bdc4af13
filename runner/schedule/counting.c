#include "schedule/counting.h"

#include "schedule/repeats.h"

enum {
	LIKE_CRASHES_TO_GIVE_UP = 25
};
#define HOPELESS_SECONDS 30.0

void stop_early(struct plan *plan, struct planned_suite *suite)
{
	plan->first_passes_stopped |= plan->options.fail_fast;
	suite_give_up(suite);
}

/* Reruns would tear down the fixtures that the rest of the first pass needs. */
static bool can_pause(const struct plan *plan, const struct planned_suite *suite)
{
	if (suite->tests)
		VEC_EACH (test, &suite->tests->listing.tests)
			if (test->reruns_alone)
				return false;
	return !plan->run->facts.advisory;
}

static void stop_if_asked(struct plan *plan, struct planned_suite *suite)
{
	size_t limit = suite->tests ? (size_t)suite->tests->listing.stop_after : 0;

	if (plan->options.fail_fast)
		limit = 1;
	if (suite->given_up || suite->pausing || !limit || suite->failures - suite->excused < limit)
		return;
	suite->pausing = can_pause(plan, suite);
	if (!suite->pausing)
		stop_early(plan, suite);
	/* A fed worker stops when it next wants a test, with its fixtures torn down. */
	VEC_EACH (each, &plan->tasks) {
		struct task *task = *each;

		if (task->job.suite == suite && job_is_bulk(&task->job) &&
		    !suite->spec->framework->fed && task->ended + 1 < task->tests.len) {
			task->cut_short = true;
			plan_cancel(plan, task);
		}
	}
}

static void stop_if_hopeless(struct plan *plan, struct planned_suite *suite,
			     const struct attempt *attempt)
{
	bool crashed = ending_is_failure(attempt->ending) && attempt->ending != ENDING_FAILED;
	double each;

	if (!crashed || !cause_same_root(attempt->cause, suite->crashes.cause))
		suite->crashes.count = 0;
	suite->crashes.count += crashed;
	suite->crashes.cause = attempt->cause;
	if (suite->passes || suite->crashes.count < LIKE_CRASHES_TO_GIVE_UP || suite->given_up)
		return;
	each = (plan->now - suite->began) / (double)suite->failures;
	if (each * (double)(suite->queue.pending + suite->queue.taken) < HOPELESS_SECONDS)
		return;
	run_add_note(plan->run, NOTE_WARNING,
		     "%s: no test passed and %zu in a row ended their process in the same way, so "
		     "the rest were not run",
		     suite->spec->config->name, suite->crashes.count);
	suite_give_up(suite);
}

void count_failure(struct plan *plan, struct planned_suite *suite, int test)
{
	const struct attempt *first = test_first_attempt(plan->run->tests.items[test]);

	plan->failed++;
	suite->failures++;
	suite->excused += !ending_is_failure(attempt_native_ending(first));
	if (plan->triage)
		VEC_PUSH(&plan->unexamined, test);
}

static void count_first_attempt(struct plan *plan, struct planned_suite *suite,
				const struct attempt *attempt)
{
	int listed = plan_position(plan, attempt->test);

	suite->passes += attempt->ending == ENDING_PASSED;
	if (listed != UNLISTED) {
		plan->done += attempt->ending != ENDING_UNFINISHED;
		suite_settle(suite, listed, attempt_native_ending(attempt));
	}
	if (ending_is_failure(attempt->ending)) {
		count_failure(plan, suite, attempt->test);
		stop_if_asked(plan, suite);
	}
	if (listed != UNLISTED && attempt->ending != ENDING_SKIPPED)
		stop_if_hopeless(plan, suite, attempt);
}

void count_attempt(struct plan *plan, const struct job *job, struct attempt attempt)
{
	if (plan->judged)
		VEC_PUSH(&plan->trials, attempt);
	else if (plan->repeats)
		repeats_take(plan, attempt);
	else if (attempt.purpose == PURPOSE_FIRST)
		count_first_attempt(plan, job->suite, run_add_attempt(plan->run, attempt));
	else if (run_add_attempt(plan->run, attempt))
		triage_done(plan->triage, &job->request);
}

void displace_attempt(struct plan *plan, struct job retry, struct attempt attempt,
		      const char *reason)
{
	attempt.displaced = true;
	string_replace(&attempt.note, xstrdup(reason));
	retry.request.test = attempt.test;
	if (plan->judged)
		attempt_release(&attempt);
	else
		run_add_attempt(plan->run, attempt);
	VEC_PUSH(&plan->jobs, retry);
}
