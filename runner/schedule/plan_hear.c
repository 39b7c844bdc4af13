/* What each piece of news changes in the plan. */
#include "model/shown.h"
#include "schedule/blaming.h"
#include "schedule/counting.h"
#include "schedule/entries.h"
#include "schedule/first_pass.h"
#include "schedule/follow_up.h"
#include "schedule/health.h"
#include "schedule/inner_tests.h"
#include "schedule/own_order.h"
#include "schedule/own_status.h"
#include "schedule/phases.h"
#include "schedule/scripts.h"
#include "schedule/together.h"
#include "schedule/tracing.h"

int plan_started_test(const struct plan *plan, const struct news *news)
{
	const struct task *task = plan_find_task(plan, news->order);
	int test = task->job.request.test;

	if (plan->judged || task->job.status_check)
		return -1;
	if (job_is_bulk(&task->job))
		return task->job.suite->test_of[news->test];
	for (size_t at = 0; at < task->members.len; at++)
		if (task->tests.items[at] == news->test)
			return task->members.items[at];
	return plan->run->tests.items[test]->scope == SCOPE_TEST &&
			       news->test == *VEC_LAST(&task->tests)
		       ? test
		       : -1;
}

static void note_start(struct task *task, const struct news *news)
{
	if (task->started++ == 0) {
		task->first_started = news->at;
		if (job_is_bulk(&task->job))
			pace_note_startup(&task->job.suite->pace, news->startup);
	}
	task->running = news->test;
	task->running_since = news->at;
}

static void note_pace(struct task *task, const struct attempt *attempt)
{
	struct pace *pace = &task->job.suite->pace;

	pace->gpu_memory_mib = MAX(pace->gpu_memory_mib, attempt->gpu_memory_mib);
	pace_note_test(pace, attempt->duration, attempt->started - task->first_started);
}

/* After the same predecessors, so that contention is forgiven and a leak is not. */
static void retry_with_gpu_to_itself(struct plan *plan, const struct task *task,
				     struct attempt attempt)
{
	struct job retry = job_copy(&task->job);

	retry.exclusive = true;
	if (job_is_bulk(&task->job))
		run_predecessors(plan->run, &attempt, &retry.request.conditions.after);
	displace_attempt(plan, retry, attempt, "it was short of GPU memory beside other workers");
}

static void retry_or_count(struct plan *plan, const struct task *task, struct attempt attempt,
			   enum doubt doubt)
{
	if (doubt == DOUBT_UNCLEAR)
		displace_attempt(plan, job_copy(&task->job), attempt, attempt.note);
	else if (doubt == DOUBT_GPU_MEMORY && task->shared && !task->job.exclusive &&
		 !task->cancelled)
		retry_with_gpu_to_itself(plan, task, attempt);
	else if (doubt == DOUBT_REJECTED_SWITCH && !task->cancelled)
		displace_attempt(plan, job_copy(&task->job), attempt, "a switch was rejected");
	else
		health_screen(plan, task, attempt);
}

static void take_attempt(struct plan *plan, struct task *task, struct news *news)
{
	struct planned_suite *suite = task->job.suite;
	struct attempt attempt = news->attempt;
	bool bulk = job_is_bulk(&task->job);

	/* A script that is run in search of a test to repeat has no result. */
	if (plan->options.repeat && bulk)
		queue_set(&suite->queue, news->test, QUEUE_FINISHED);
	if (task->cut_short || (plan->options.repeat && bulk))
		return;
	if (request_replays_trunk(&task->job.request))
		task->met_death |= own_order_count_death(suite, news->test, attempt);
	if (task->members.len && !together_take(task, news->test, &attempt))
		return;
	news->attempt = (struct attempt){0};
	if (task->job.request.conditions.tree == TREE_TRUNK && own_order_differs(suite, news->test))
		attempt.signs |= SIGN_OTHER_ORDER;
	job_describe(&task->job, bulk ? suite->test_of[news->test] : task->job.request.test,
		     &attempt);
	task->reserved_mib = MAX(task->reserved_mib, attempt.gpu_memory_mib);
	if (bulk)
		queue_set(&suite->queue, news->test, QUEUE_FINISHED);
	if (bulk && news->doubt != DOUBT_UNCLEAR)
		note_pace(task, &attempt);
	if (suite->spec->takes_over)
		scripts_ended(plan, task, &attempt);
	if (inner_is(plan, attempt.test))
		inner_settle(plan, task, &attempt);
	retry_or_count(plan, task, attempt, news->doubt);
	task->ended++;
}

static void settle(struct prerequisite *prerequisite, const struct news *news)
{
	*prerequisite = (struct prerequisite){news->problem ? UNUSABLE : READY,
					      xstrdup(news->problem), news->tests};
}

static void take_answer(struct plan *plan, struct task *task, struct news *news)
{
	struct planned_suite *suite = task->job.suite;
	int tree = task->job.request.conditions.tree;

	if (task->type == ORDER_READ_DIFF) {
		blaming_take_diff(plan, news->diff);
	} else if (task->type == ORDER_COMPARE_TRACES) {
		tracing_take_result(plan, &news->traced);
	} else if (task->type == ORDER_BUILD && tree > TREE_TRUNK) {
		settle(plan_tree(plan, tree), news);
	} else if (task->type == ORDER_BUILD) {
		settle(plan_tree(plan, tree), news);
		plan->figures.trunk_build += plan->now - task->began;
		plan->budget.building += budget_seconds_of(plan, task);
	} else if (task->type == ORDER_LIST) {
		settle(suite_listing(suite, tree), news);
		if (tree == TREE_CHANGE)
			phases_listed(plan, suite, news);
	} else if (task->type == ORDER_PRECOMPILE) {
		phases_begin_first_pass(plan, suite);
	} else if (task->type == ORDER_CONCLUDE && news->problem) {
		run_add_passing_note(plan->run, "%s: %s", suite->spec->config->name, news->problem);
	} else if (task->type == ORDER_RUN) {
		inner_keep(task);
		together_end(plan, task);
		if (job_is_bulk(&task->job))
			first_pass_worker_ended(plan, task, news->barren);
	}
}

static void hear_of_task(struct plan *plan, struct task *task, struct news *news)
{
	switch (news->type) {
	case NEWS_TEST_WANTED:
		first_pass_feed(plan, task);
		break;
	case NEWS_TEST_STARTED:
		note_start(task, news);
		break;
	case NEWS_ATTEMPT_ENDED:
		take_attempt(plan, task, news);
		break;
	case NEWS_INNER_TEST:
		inner_take(plan, task, news);
		break;
	case NEWS_WINDING_DOWN:
		task->winding_down = true;
		break;
	case NEWS_ORDER_DONE:
		take_answer(plan, task, news);
		inner_results_free(task->inner);
		plan_forget_task(plan, task);
		break;
	default:
		break;
	}
}

void plan_hear(struct plan *plan, struct news *news)
{
	struct task *task = plan_find_task(plan, news->order);
	struct error err;

	plan->now = MAX(plan->now, news->at);
	switch (news->type) {
	case NEWS_SUITE_FOUND:
		phases_add_suite(plan, news->suite, news->order);
		break;
	case NEWS_SUITE_ABANDONED:
		scripts_abandon(plan, plan_find_suite(plan, news->suite));
		break;
	case NEWS_SUITE_UNFOLLOWED:
		phases_note_unfollowed(plan, news->suite, news->name);
		break;
	case NEWS_GPUS_CHECKED:
		plan->devices = news->devices;
		break;
	case NEWS_NOTE:
		run_add_note(plan->run, news->level, "%s", news->text);
		break;
	case NEWS_BREAKDOWN:
		error_format(&err, news->error_kind, "%s", news->problem);
		plan_stop(plan, &err);
		break;
	case NEWS_FLAKE_PASSED:
		VEC_PUSH(&plan->passed_flakes, news->test);
		break;
	case NEWS_ENTRY:
		if (!plan->judged)
			entries_take(plan, plan_find_suite(plan, news->suite), task, news);
		break;
	default:
		if (task && task->job.status_check)
			own_status_hear(plan, task, news);
		else if (task)
			hear_of_task(plan, task, news);
	}
}
