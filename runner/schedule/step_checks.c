#include "schedule/step_checks.h"

#include "schedule/follow_up.h"
#include "schedule/jobs.h"
#include "schedule/slots.h"
#include "verdict/judge.h"
#include "verdict/reruns.h"

/* None is worth making if the run cannot be green anyway. */
static void find_checks(struct plan *plan, struct planned_suite *suite)
{
	bool any_passed = false, hopeless = false;

	VEC_EACH (test, &plan->run->tests) {
		const struct attempt *first = test_first_attempt(*test);

		any_passed |= first && first->ending == ENDING_PASSED;
		if ((*test)->suite == suite->spec->id && first &&
		    first->signs & SIGN_STEP_ENDED_IT && test_may_hide_steps(plan->run, *test) &&
		    plan_position(plan, (*test)->id) != UNLISTED)
			VEC_PUSH(&suite->step_checks, (struct step_check){(*test)->id, STEP_FOUND});
	}
	if (suite->step_checks.len)
		hopeless =
			!(any_passed || plan->run->facts.handpicked) || run_is_blocked(plan->run);
	if (hopeless)
		suite->step_checks.len = 0;
}

bool step_checks_next(struct plan *plan, struct planned_suite *suite)
{
	bool any = false;

	if (!plan->triage || plan->judged || plan->stopping || !suite->failures || !suite->tests ||
	    suite->phase != SUITE_CONCLUDED)
		return false;
	if (!suite->step_checks_found)
		find_checks(plan, suite);
	suite->step_checks_found = true;
	while (suite->step_checks.len) {
		struct step_check check = *VEC_LAST(&suite->step_checks);
		struct order order = {
			.goal = GOAL_SUITE, .step = check.step, .step_of = check.test};
		struct job job = {suite, {check.test, PURPOSE_REPLAY}, .step = check.step};
		struct intvec gpus = {0};
		struct needs needs;

		VEC_PUSH(&order.tests, plan_position(plan, check.test));
		needs = jobs_needs(&job, suite->tests, &order.tests);
		if (slots_place(plan, suite, needs, suite->pace.gpu_memory_mib, &gpus) !=
		    PLACEMENT_MADE) {
			order_release(&order);
			break;
		}
		suite->step_checks.len--;
		slots_start(plan, job, order, needs, gpus);
		any = true;
	}
	return any;
}

static void take_attempt(struct plan *plan, const struct job *job, const struct attempt *attempt)
{
	const struct test *test = plan->run->tests.items[job->request.test];

	if (attempt_ending(attempt) == ENDING_PASSED && !(attempt->signs & SIGN_STEP_ENDED_IT))
		VEC_PUSH(&plan->run->suites.items[test->suite].went_on, test->id);
	/* Only the failure that was excused may be passed over. */
	else if (job->step == STEP_FOUND && attempt->cause &&
		 cause_same_root(attempt->cause, test_first_attempt(test)->cause))
		VEC_PUSH(&job->suite->step_checks, (struct step_check){test->id, STEP_PASSED_OVER});
}

void step_checks_hear(struct plan *plan, struct task *task, const struct news *news)
{
	if (news->type == NEWS_ATTEMPT_ENDED) {
		take_attempt(plan, &task->job, &news->attempt);
	} else if (news->type == NEWS_ORDER_DONE) {
		budget_exempt_check(plan, task);
		plan_forget_task(plan, task);
	}
}
