#include "schedule/follow_up.h"

#include "schedule/jobs.h"
#include "schedule/slots.h"
#include "schedule/together.h"

#include <math.h>

#define LEAST_BUDGET_SECONDS 120.0
#define BUDGET_SHARE_OF_RUN 0.25
/* With cold caches, as trunk has, a replay takes longer than the first pass did. */
#define ORDER_SLOWDOWN 2.0
#define LEAST_ORDER_SECONDS 10.0
/* After this share, tools that a search for the cause can do without give way to it. */
#define TOOLS_SHARE_OF_BUDGET (1.0 / 3)
/* For advice on the budget, since the next run will not take just as long. */
#define MARGIN 1.5
#define ROUND_SECONDS 10

void budget_start(struct plan *plan)
{
	if (plan->budget.running)
		return;
	plan->budget.running = true;
	plan->budget.since = plan->now;
	plan->figures.first_pass = plan->now - plan->budget.used;
}

void budget_pause(struct plan *plan)
{
	/* A build goes on through the pause, and what it has taken so far stays extra. */
	VEC_EACH (task, &plan->tasks)
		if ((*task)->type == ORDER_BUILD)
			plan->budget.building += budget_seconds_of(plan, *task);
	if (plan->budget.running)
		plan->budget.used += plan->now - plan->budget.since;
	plan->budget.running = false;
}

double budget_seconds(const struct plan *plan)
{
	return plan->options.budget > 0
		       ? plan->options.budget
		       : MAX(LEAST_BUDGET_SECONDS, BUDGET_SHARE_OF_RUN * plan->figures.first_pass) +
				 plan->budget.grown;
}

double budget_seconds_of(const struct plan *plan, const struct task *task)
{
	return plan->budget.running ? plan->now - MAX(task->began, plan->budget.since) : 0;
}

/* Building trunk is extra. */
static double budget_used(const struct plan *plan)
{
	double used = plan->budget.used - plan->budget.building;

	VEC_EACH (task, &plan->tasks)
		if ((*task)->type == ORDER_BUILD)
			used -= budget_seconds_of(plan, *task);
	return plan->budget.running ? used + plan->now - plan->budget.since : used;
}

double budget_left(const struct plan *plan)
{
	return budget_seconds(plan) - budget_used(plan);
}

bool budget_is_spent(const struct plan *plan)
{
	return plan->budget.running && budget_used(plan) >= budget_seconds(plan);
}

/* An excuse may need a replay of the suite, for which a quarter of the first pass is too little. */
static bool budget_may_grow(const struct plan *plan)
{
	return plan->options.budget <= 0 &&
	       plan->budget.grown <
		       ORDER_SLOWDOWN * MAX(plan->figures.first_pass, LEAST_ORDER_SECONDS);
}

static bool searches_wait(struct plan *plan)
{
	return plan->options.blames && plan_tree(plan, TREE_TRUNK)->state == READY &&
	       budget_used(plan) > TOOLS_SHARE_OF_BUDGET * budget_seconds(plan);
}

static struct resources resources_of(struct plan *plan)
{
	struct resources resources = {.first_pass_done = plan->budget.running,
				      .budget_spent = budget_is_spent(plan),
				      .trunk = plan->options.live_trunk &&
					       plan_tree(plan, TREE_TRUNK)->state != UNUSABLE,
				      .trunk_preparing = jobs_await_tree(plan),
				      .gpu = slots_limits(plan).gpus > 0,
				      .tools = plan->capacity.tools,
				      .workers = 1,
				      .frugal = plan->options.budget <= 0,
				      .searches_wait = searches_wait(plan),
				      .budget_may_grow = budget_may_grow(plan),
				      .seconds_left = budget_left(plan)};

	VEC_EACH (suite, &plan->suites)
		resources.workers = MAX(resources.workers, slots_most(plan, *suite));
	return resources;
}

bool follow_up_next(struct plan *plan, struct job *job)
{
	struct resources resources;
	const struct test *test;
	const struct attempt *first;

	if (!plan->triage || plan->failed == plan->unexamined.len)
		return false;
	resources = resources_of(plan);
	plan->figures.budget_spent |= resources.budget_spent;
	*job = (struct job){0};
	if (!triage_next(plan->triage, &resources, &job->request)) {
		plan->figures.budget_spent |= triage_omissions(plan->triage).for_time;
		return false;
	}
	if (job->request.order_seconds > 0 && resources.budget_may_grow)
		plan->budget.grown +=
			MAX(ORDER_SLOWDOWN * job->request.order_seconds, LEAST_ORDER_SECONDS) -
			MIN(resources.seconds_left, 0);
	test = plan->run->tests.items[job->request.test];
	first = test_first_attempt(test);
	job->suite = plan_suite_of(plan, test);
	job->exclusive = first && first->cause && first->cause->kind == KIND_GPU_OOM;
	return true;
}

/* The first unchanged and the first diagnostic rerun of a test always get to finish. */
static bool can_do_without(const struct plan *plan, const struct request *request)
{
	if (request->conditions.tree != TREE_CHANGE || request->purpose == PURPOSE_REPLAY ||
	    request->purpose == PURPOSE_COLD_CACHE || request->purpose == PURPOSE_CLEAN)
		return true;
	EACH_ATTEMPT (attempt, plan->run->tests.items[request->test])
		if (attempt->purpose == request->purpose && !attempt->displaced)
			return true;
	return false;
}

static void take_on(struct plan *plan, struct planned_suite *suite, int test)
{
	triage_add(plan->triage, test, together_cost(plan, suite, test));
	suite->is_followed_up = true;
	if (!suite->needs_trunk && plan->options.live_trunk)
		suite->needs_trunk = triage_last_needs_trunk(plan->triage);
}

void follow_up_end(struct plan *plan)
{
	double wanted;

	if (!plan->triage || plan->stopping)
		return;
	wanted = plan->figures.budget_spent ? triage_seconds_wanted(plan->triage) : 0;
	if (wanted > 0)
		plan->figures.budget_needed =
			ROUND_SECONDS *
			(int)ceil(MARGIN * MAX(budget_used(plan) + wanted, budget_seconds(plan)) /
				  ROUND_SECONDS);
	if (triage_omissions(plan->triage).spared_tools)
		run_add_note(
			plan->run, NOTE_INFO,
			"to save time, sanitizers were left out for a wrong result that repeats "
			"exactly; a long `--budget` brings them back");
}

void follow_up_review(struct plan *plan)
{
	size_t kept = 0;

	VEC_EACH (test, &plan->unexamined) {
		const struct test *failed = plan->run->tests.items[*test];
		struct planned_suite *suite = plan_suite_of(plan, failed);

		if (failed->evidence && (!suite->awaited || suite_awaits_verdicts(suite)))
			take_on(plan, suite, *test);
		else
			plan->unexamined.items[kept++] = *test;
	}
	plan->unexamined.len = kept;
	if (!plan->triage || !(budget_is_spent(plan) || searches_wait(plan)))
		return;
	VEC_EACH (each, &plan->tasks) {
		struct task *task = *each;

		if (task->type != ORDER_RUN || task->job.request.purpose == PURPOSE_FIRST ||
		    task->job.status_check)
			continue;
		if (budget_is_spent(plan)
			    ? task->members.len || can_do_without(plan, &task->job.request)
			    : triage_tool_yields(plan->triage, &task->job.request))
			plan_cancel(plan, task);
	}
}
