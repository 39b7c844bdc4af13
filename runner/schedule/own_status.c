#include "schedule/own_status.h"

#include "model/shown.h"
#include "schedule/follow_up.h"
#include "schedule/inner_tests.h"
#include "schedule/jobs.h"
#include "schedule/slots.h"
#include "verdict/judge.h"
#include "verdict/reruns.h"

#define DOUBT "%s: something may fail beside its excused tests, since %s"

static const char no_time[] = "there was no time to run it without them";

/* A test that passed may be flaky, or need one that is left out. */
enum {
	MOST_ROUNDS = 3
};

/* The tests inside a program that have one name. */
struct namesakes {
	int left; /* how many of them the first pass had, less those heard of in this round */
	bool failed;
};

struct status_check {
	int test;            /* whose attempt has the sign */
	bool is_whole;       /* that is a command or a CTest entry, with the failures inside it */
	struct intvec tests; /* to run: positions in the listing */
	int rounds;
	/* Of the round under way: */
	struct intvec passed;
	struct strmap names; /* positions in `inside` */
	VEC(struct namesakes) inside;
	bool failed_inside;
	bool met_stranger; /* a test failed that the first pass did not reach, and nothing excuses
			    */
};

static void check_free(struct status_check *check)
{
	VEC_RELEASE(&check->tests);
	VEC_RELEASE(&check->passed);
	strmap_release(&check->names);
	VEC_RELEASE(&check->inside);
	free(check);
}

/* In a check, the suites that a script starts run as they are. */
static bool is_inside(const struct plan *plan, const struct planned_suite *suite,
		      const struct test *test)
{
	const struct planned_suite *own = plan_suite_of(plan, test);

	return own == suite ? inner_is(plan, test->id)
			    : own && own->spec->started_by == suite->spec;
}

/* It was told that a suite had failed, and so cannot be trusted anyway. */
static bool is_cut_script(const struct plan *plan, const struct planned_suite *script)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->spec->started_by == script->spec && (*suite)->spec->id != NO_ID &&
		    plan->run->suites.items[(*suite)->spec->id].fate == SUITE_FAILED_ITS_SCRIPT)
			return true;
	return false;
}

static void add_check(struct plan *plan, struct planned_suite *suite, const struct attempt *first)
{
	struct status_check *check = xcalloc(1, sizeof(*check));

	check->test = first->test;
	check->is_whole = first->signs & SIGN_FAILED_INSIDE;
	if (check->is_whole)
		VEC_PUSH(&check->tests, plan_position(plan, first->test));
	else
		VEC_EACH (id, &plan->run->first_attempts.items[first->process]) {
			const struct attempt *other =
				test_first_attempt(plan->run->tests.items[*id]);

			if (other && other->seen == ENDING_PASSED &&
			    other->ending == ENDING_PASSED && plan_position(plan, *id) != UNLISTED)
				VEC_PUSH(&check->tests, plan_position(plan, *id));
		}
	/* Where a process had only failed tests, all that it did is behind their failures. */
	if (check->tests.len)
		VEC_PUSH(&suite->status_checks, check);
	else
		check_free(check);
}

/* One for each process, unless that has succeeded on a retry. */
static void find_checks(struct plan *plan, struct planned_suite *suite)
{
	size_t processes = plan->run->first_attempts.len;
	bool *taken = xcalloc(processes + 1, sizeof(bool));

	VEC_EACH (test, &plan->run->tests) {
		const struct attempt *first = test_first_attempt(*test);

		if ((*test)->suite != suite->spec->id || !first ||
		    !(first->signs & SIGN_HIDES_STATUS) || attempt_is_forgiven(first) ||
		    (size_t)first->process >= processes || taken[first->process] ||
		    plan_position(plan, (*test)->id) == UNLISTED)
			continue;
		taken[first->process] = true;
		add_check(plan, suite, first);
	}
	free(taken);
}

static bool anything_blocks(struct plan *plan)
{
	judge_run(plan->run);
	VEC_EACH (test, &plan->run->tests)
		if ((*test)->judgement && verdict_blocks((*test)->judgement->verdict))
			return true;
	return false;
}

static void settle(struct plan *plan, struct planned_suite *suite, struct status_check *check,
		   const char *problem)
{
	const char *name = check->is_whole ? plan->run->tests.items[check->test]->name
					   : suite->spec->config->name;
	size_t kept = 0;

	/* A resumed run makes up for it. */
	if (problem == no_time)
		run_add_passing_note(plan->run, DOUBT, name, problem);
	else if (problem)
		run_add_note(plan->run, NOTE_DISTRUST, DOUBT, name, problem);
	VEC_EACH (each, &suite->status_checks)
		if (*each != check)
			suite->status_checks.items[kept++] = *each;
	suite->status_checks.len = kept;
	check_free(check);
}

static void begin_round(const struct plan *plan, const struct planned_suite *suite,
			struct status_check *check, struct strvec *excused)
{
	check->rounds++;
	check->failed_inside = false;
	check->inside.len = 0;
	strmap_release(&check->names);
	for (size_t id = 0; check->is_whole && id < plan->run->tests.len; id++) {
		const struct test *test = plan->run->tests.items[id];
		const struct attempt *first = test_first_attempt(test);

		if (!first || !is_inside(plan, suite, test))
			continue;
		if (strmap_get(&check->names, test->name) < 0) {
			strmap_set(&check->names, test->name, (int)check->inside.len);
			VEC_PUSH(&check->inside, (struct namesakes){0});
		}
		check->inside.items[strmap_get(&check->names, test->name)].left++;
		if (ending_is_failure(first->ending))
			strvec_push(excused, real_name(test->name));
	}
}

/* False if it has to wait for a slot. */
static bool start(struct plan *plan, struct planned_suite *suite, struct status_check *check)
{
	struct order order = {.goal = GOAL_SUITE, .reports_entries = !check->is_whole};
	struct job job = {suite, {check->test, PURPOSE_REPLAY}, .status_check = check};
	struct needs needs = jobs_needs(&job, suite->tests, &check->tests);
	struct intvec gpus = {0};

	if (plan->stopping) {
		settle(plan, suite, check, no_time);
	} else if (slots_place(plan, suite, needs, suite->pace.gpu_memory_mib, &gpus) ==
		   PLACEMENT_MADE) {
		begin_round(plan, suite, check, &order.excused);
		order.tests = intvec_copy(&check->tests);
		slots_start(plan, job, order, needs, gpus);
	} else if (plan->tasks.len) {
		return false;
	} else {
		settle(plan, suite, check, "no GPU was free to run it without them");
	}
	return true;
}

bool own_status_check_next(struct plan *plan, struct planned_suite *suite)
{
	bool any = false;

	if (!plan->triage || plan->judged || !suite->failures || !suite->tests ||
	    suite->phase != SUITE_CONCLUDED)
		return false;
	if (!suite->status_checks_found && !is_cut_script(plan, suite))
		find_checks(plan, suite);
	suite->status_checks_found = true;
	if (!suite->status_checks.len || anything_blocks(plan))
		return false;
	for (size_t at = suite->status_checks.len;
	     at-- > 0 && start(plan, suite, suite->status_checks.items[at]);)
		any = true;
	return any;
}

/* If no step could be taken for the runner, the script itself is one. */
static bool succeeded(const struct planned_suite *suite, const struct attempt *attempt)
{
	if (attempt->signs & SIGN_FAILED_INSIDE)
		return suite->spec->opaque && !(attempt->signs & SIGN_HIDES_STATUS);
	return attempt_ending(attempt) == ENDING_PASSED ||
	       attempt_ending(attempt) == ENDING_SKIPPED;
}

static bool is_last_check(const struct plan *plan, const struct task *task)
{
	VEC_EACH (other, &plan->tasks)
		if (*other != task && (*other)->job.status_check)
			return false;
	return true;
}

static void end_round(struct plan *plan, const struct task *task)
{
	struct planned_suite *suite = task->job.suite;
	struct status_check *check = task->job.status_check;
	bool all_passed = check->passed.len == check->tests.len;
	bool may_go_on = check->rounds < MOST_ROUNDS &&
			 (check->is_whole ? check->failed_inside && !suite->spec->opaque
					  : check->passed.len > 0);

	if (!check->is_whole) {
		VEC_RELEASE(&check->tests);
		check->tests = intvec_copy(&check->passed);
	}
	check->passed.len = 0;
	/* The checks that run together also start together, so the last has taken the time of all.
	 */
	if (is_last_check(plan, task))
		plan->budget.building += budget_seconds_of(plan, task);
	if (task->cancelled)
		settle(plan, suite, check, no_time);
	else if (check->met_stranger)
		settle(plan, suite, check, "further tests fail with them out of the way");
	else if (all_passed)
		settle(plan, suite, check, NULL);
	else if (!may_go_on)
		settle(plan, suite, check, "it also fails with them out of the way");
}

static void take_inner(struct status_check *check, const char *name, bool failed)
{
	int at = strmap_get(&check->names, name);
	struct namesakes none = {0}, *known = at < 0 ? &none : &check->inside.items[at];

	known->left--;
	known->failed |= failed;
	check->failed_inside |= failed;
	check->met_stranger |= known->failed && known->left < 0;
}

void own_status_hear(struct plan *plan, struct task *task, const struct news *news)
{
	struct status_check *check = task->job.status_check;

	if (news->type == NEWS_ATTEMPT_ENDED && succeeded(task->job.suite, &news->attempt)) {
		VEC_PUSH(&check->passed, news->test);
	} else if (news->type == NEWS_INNER_TEST) {
		take_inner(check, news->name, ending_is_failure(news->attempt.seen));
	} else if (news->type == NEWS_ORDER_DONE) {
		end_round(plan, task);
		plan_forget_task(plan, task);
	}
}

void own_status_release(struct planned_suite *suite)
{
	VEC_EACH (check, &suite->status_checks)
		check_free(*check);
	VEC_RELEASE(&suite->status_checks);
}
