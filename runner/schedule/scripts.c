#include "schedule/scripts.h"

#include "schedule/first_pass.h"
#include "schedule/follow_up.h"
#include "schedule/jobs.h"
#include "schedule/own_status.h"
#include "schedule/phases.h"
#include "schedule/repeats.h"
#include "verdict/judge.h"

static void give(struct plan *plan, struct planned_suite *suite, enum answer answer,
		 struct suite_totals totals, struct first_result *failures)
{
	suite->awaited = false;
	if (answer == ANSWER_FAILED)
		plan->run->suites.items[suite->spec->id].fate = SUITE_FAILED_ITS_SCRIPT;
	VEC_PUSH(&plan->outbox,
		 (struct order){ORDER_ANSWER, suite->script, suite->spec, .answer = answer,
				.totals = totals, .results = failures});
}

static bool is_excused(const struct plan *plan, const struct test *test)
{
	return !plan->run->facts.advisory && test->judgement &&
	       test->judgement->verdict != VERDICT_INFRA &&
	       !verdict_blocks(test->judgement->verdict);
}

static void answer(struct plan *plan, struct planned_suite *suite)
{
	struct suite_totals totals = {.seconds = suite->ended - suite->began};
	VEC(struct first_result) failures = {0};
	bool fails = false;

	if (suite->failures)
		judge_run(plan->run);
	VEC_EACH (each, &plan->run->tests) {
		const struct test *test = *each;
		const struct attempt *first =
			test->suite == suite->spec->id ? test_first_attempt(test) : NULL;
		enum ending ending = first ? attempt_native_ending(first) : ENDING_UNFINISHED;

		if (test->suite != suite->spec->id)
			continue;
		totals.passed += ending == ENDING_PASSED;
		totals.skipped += ending == ENDING_SKIPPED;
		if (first && ending_is_failure(ending))
			VEC_PUSH(&failures,
				 (struct first_result){ending, first->duration,
						       first->cause ? first->cause->message
								    : first->note,
						       test->name});
		totals.uncollected += test->scope == SCOPE_COLLECTION;
		fails |= ending != ENDING_PASSED && ending != ENDING_SKIPPED &&
			 !is_excused(plan, test);
	}
	totals.failed = failures.len;
	give(plan, suite, fails ? ANSWER_FAILED : ANSWER_PASSED, totals, failures.items);
}

static void stop_waiting(struct plan *plan, struct planned_suite *suite, bool has_time)
{
	if (suite->phase == SUITE_PAUSED)
		phases_resume_or_stop(plan, suite);
	else if (!has_time || !own_status_check_next(plan, suite))
		answer(plan, suite);
}

static bool has_tasks(const struct plan *plan, const struct planned_suite *suite, bool reruns_too)
{
	VEC_EACH (task, &plan->tasks)
		if ((*task)->job.suite == suite && (reruns_too || (*task)->type == ORDER_CONCLUDE))
			return true;
	return false;
}

/* The script may have a time limit of its own, so it does not wait out a long build of trunk. */
static bool has_waited_enough(const struct plan *plan, const struct planned_suite *suite)
{
	return !suite->failures || plan->stopping ||
	       plan->now - suite->ended > budget_seconds(plan);
}

static void advance(struct plan *plan, struct planned_suite *suite)
{
	if (suite->phase == SUITE_WAITING && (plan->stopping || plan->first_passes_stopped)) {
		run_add_passing_note(plan->run, "the run stopped before the suite %s",
				     suite->spec->config->name);
		suite->phase = SUITE_CONCLUDED;
		suite->awaited = false;
		VEC_PUSH(&plan->outbox, (struct order){ORDER_ANSWER, suite->script, suite->spec,
						       .answer = ANSWER_FAILED});
	} else if (suite->phase == SUITE_WAITING) {
		phases_begin_listing(plan, suite);
	} else if (repeats_are_in(plan, suite)) {
		return;
	} else if (suite->phase == SUITE_CONCLUDED &&
		   (suite->spec->id == NO_ID || plan->options.repeat)) {
		give(plan, suite, ANSWER_RUN_AS_IT_IS, (struct suite_totals){0}, NULL);
	} else if (suite->phase == SUITE_RUNNING && !first_pass_goes_on(plan, suite)) {
		phases_end_first_pass(plan, suite);
	}
	if (suite->phase == SUITE_RAN)
		phases_conclude(plan, suite);
	if (suite_awaits_verdicts(suite) && !has_tasks(plan, suite, false) &&
	    has_waited_enough(plan, suite))
		stop_waiting(plan, suite, false);
}

void scripts_advance(struct plan *plan)
{
	bool script_runs = false, judging = false;

	VEC_EACH (suite, &plan->suites) {
		if ((*suite)->awaited)
			advance(plan, *suite);
		script_runs |= (*suite)->spec->takes_over && (*suite)->phase == SUITE_RUNNING;
		judging |= suite_awaits_verdicts(*suite) && (*suite)->failures;
	}
	if (judging)
		budget_start(plan);
	else if (script_runs)
		budget_pause(plan);
}

static bool is_idle(const struct plan *plan, const struct planned_suite *suite)
{
	VEC_EACH (job, &plan->jobs)
		if (job->suite == suite)
			return false;
	if (suite->phase != SUITE_RUNNING)
		VEC_EACH (test, &plan->unexamined)
			if (plan->run->tests.items[*test]->suite == suite->spec->id)
				return false;
	return !has_tasks(plan, suite, true) && !plan->held.len && plan->devices->known;
}

/* It was only run as far as the test to repeat. */
static void end_script(struct plan *plan, struct planned_suite *suite)
{
	struct task *script = plan_find_task(plan, suite->script);

	suite->awaited = false;
	if (script) {
		suite_give_up(script->job.suite);
		plan_cancel(plan, script);
	}
}

bool scripts_advance_when_idle(struct plan *plan)
{
	VEC_EACH (each, &plan->suites) {
		struct planned_suite *suite = *each;

		if (!suite->awaited || !is_idle(plan, suite))
			continue;
		if (repeats_are_in(plan, suite))
			end_script(plan, suite);
		else if (suite->phase == SUITE_RUNNING)
			phases_end_first_pass(plan, suite);
		else if (suite_awaits_verdicts(suite) && jobs_have_room(plan) &&
			 !jobs_await_tree(plan))
			stop_waiting(plan, suite, true);
		else
			continue;
		return true;
	}
	return false;
}

void scripts_abandon(struct plan *plan, struct planned_suite *suite)
{
	if (!suite->awaited)
		return;
	suite->awaited = false;
	if (suite->spec->id == NO_ID && suite->phase == SUITE_CONCLUDED)
		return;
	run_add_passing_note(plan->run, "%s stopped waiting for its suite %s",
			     suite->spec->started_by->config->name, suite->spec->config->name);
	if (suite->phase == SUITE_WAITING)
		suite->phase = SUITE_CONCLUDED;
	suite_give_up(suite);
	VEC_EACH (task, &plan->tasks)
		if ((*task)->job.suite == suite &&
		    ((*task)->type == ORDER_LIST || task_makes_first_attempts(*task)))
			plan_cancel(plan, *task);
}

void scripts_ended(struct plan *plan, const struct task *script, struct attempt *attempt)
{
	VEC_EACH (each, &plan->suites) {
		const struct planned_suite *suite = *each;
		struct suite *record;

		if (suite->script != script->id || suite->spec->id == NO_ID)
			continue;
		record = &plan->run->suites.items[suite->spec->id];
		attempt->signs |= SIGN_STARTED_SUITES;
		if (record->fate == SUITE_FAILED_ITS_SCRIPT && attempt->seen == ENDING_PASSED)
			record->fate = SUITE_STATUS_DROPPED;
	}
}
