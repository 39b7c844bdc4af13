#include "schedule/plan_state.h"

struct task *plan_order(struct plan *plan, struct order order, struct job job)
{
	struct task *task = xcalloc(1, sizeof(*task));

	order.id = ++plan->orders;
	order.suite = job.suite ? job.suite->spec : NULL;
	*task = (struct task){.id = order.id,
			      .type = order.type,
			      .job = job,
			      .began = plan->now,
			      .aside = order.aside};
	plan->servers_may_run |= order.type == ORDER_LIST || order.type == ORDER_RUN;
	VEC_PUSH(&plan->tasks, task);
	VEC_PUSH(&plan->outbox, order);
	return task;
}

void plan_order_step(struct plan *plan, struct order order, struct planned_suite *suite)
{
	if (order.type == ORDER_BUILD)
		VEC_EACH (test, &plan->run->tests)
			if ((*test)->attempts && (*test)->attempts->cause)
				strvec_push(&order.failing, (*test)->name);
	plan_order(plan, order,
		   (struct job){suite, .request.conditions.tree = order.conditions.tree});
}

void plan_cancel(struct plan *plan, struct task *task)
{
	if (!task->cancelled)
		VEC_PUSH(&plan->outbox, (struct order){ORDER_CANCEL, task->id});
	task->cancelled = task->winding_down = true;
}

struct task *plan_find_task(const struct plan *plan, int id)
{
	VEC_EACH (task, &plan->tasks)
		if ((*task)->id == id)
			return *task;
	return NULL;
}

int plan_workers(const struct plan *plan)
{
	int workers = 0;

	VEC_EACH (task, &plan->tasks)
		workers +=
			(*task)->type == ORDER_RUN && !plan_script_waits(plan, (*task)->job.suite);
	return workers;
}

struct planned_suite *plan_find_suite(const struct plan *plan, const struct suite_spec *spec)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->spec == spec)
			return *suite;
	return NULL;
}

struct planned_suite *plan_suite_of(const struct plan *plan, const struct test *test)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->spec->id == test->suite)
			return *suite;
	return NULL;
}

bool plan_script_waits(const struct plan *plan, const struct planned_suite *suite)
{
	if (suite && suite->spec->takes_over)
		VEC_EACH (started, &plan->suites)
			if ((*started)->awaited && (*started)->spec->started_by == suite->spec)
				return true;
	return false;
}

bool suite_awaits_verdicts(const struct planned_suite *suite)
{
	return suite->awaited && (suite->phase == SUITE_PAUSED || suite->phase == SUITE_CONCLUDED);
}

struct planned_suite *plan_running_suite(const struct plan *plan)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->phase == SUITE_RUNNING && !(*suite)->pausing &&
		    !plan_script_waits(plan, *suite))
			return *suite;
	return NULL;
}

int plan_position(const struct plan *plan, int test)
{
	return (size_t)test < plan->listed_of.len ? plan->listed_of.items[test] : UNLISTED;
}

struct prerequisite *plan_tree(struct plan *plan, int tree)
{
	while (plan->trees.len <= (size_t)tree)
		VEC_PUSH(&plan->trees,
			 (struct prerequisite){plan->trees.len == TREE_CHANGE ? READY : NOT_ASKED});
	return &plan->trees.items[tree];
}

struct prerequisite *suite_listing(struct planned_suite *suite, int tree)
{
	while (suite->listings.len <= (size_t)tree)
		VEC_PUSH(&suite->listings, (struct prerequisite){0});
	return &suite->listings.items[tree];
}

void suite_settle(struct planned_suite *suite, int listed, enum ending ending)
{
	if (suite->queue.items[listed].state != QUEUE_ABSENT)
		queue_set(&suite->queue, listed, QUEUE_FINISHED);
	if (suite->spec->framework->settled)
		suite->spec->framework->settled(suite->tests->plugin, listed, ending);
}

void suite_give_up(struct planned_suite *suite)
{
	suite->given_up = true;
	for (size_t listed = 0; suite->queue.pending && listed < suite->queue.count; listed++)
		if (suite->queue.items[listed].state == QUEUE_PENDING)
			suite_settle(suite, (int)listed, ENDING_UNFINISHED);
}

bool task_makes_first_attempts(const struct task *task)
{
	return task->type == ORDER_RUN && task->job.request.purpose == PURPOSE_FIRST;
}

struct job job_copy(const struct job *job)
{
	struct job copy = *job;

	copy.request.conditions = conditions_copy(&job->request.conditions);
	copy.request.together = (struct intvec){0};
	return copy;
}

void job_release(struct job *job)
{
	request_release(&job->request);
}

void job_describe(const struct job *job, int test, struct attempt *attempt)
{
	enum start start = attempt->conditions.start;

	attempt->test = test;
	attempt->purpose = job->request.purpose;
	attempt->conditions = conditions_copy(&job->request.conditions);
	attempt->conditions.start = start;
}

void plan_forget_task(struct plan *plan, struct task *task)
{
	size_t kept = 0;

	VEC_EACH (each, &plan->tasks)
		if (*each != task)
			plan->tasks.items[kept++] = *each;
	plan->tasks.len = kept;
	job_release(&task->job);
	VEC_RELEASE(&task->gpus);
	VEC_RELEASE(&task->tests);
	VEC_RELEASE(&task->members);
	free(task);
}

/* The user's result files are still written, from the results that there are. */
void plan_stop(struct plan *plan, const struct error *err)
{
	if (err && !plan->error) {
		plan->error = xcalloc(1, sizeof(*err));
		*plan->error = *err;
	}
	plan->stopping = true;
	VEC_EACH (task, &plan->tasks)
		if ((*task)->type != ORDER_CONCLUDE)
			plan_cancel(plan, *task);
}
