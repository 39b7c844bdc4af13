#include "schedule/first_pass.h"

#include "schedule/health.h"
#include "schedule/slots.h"

#include <math.h>

enum {
	FIRST_BATCH_SHARE =
		2, /* before anything is known of the tests, a batch is a sample of them */
	MOST_BARREN_STARTS = 3,
};

static bool suite_admits(void *context, int listed)
{
	const struct planned_suite *suite = context;
	const struct framework *framework = suite->spec->framework;

	return !framework->admits || framework->admits(suite->tests->plugin, listed);
}

struct asking_worker {
	const struct plan *plan;
	const struct task *task;
};

static bool worker_admits(void *context, int listed)
{
	const struct asking_worker *worker = context;
	const struct queue_item *item = &worker->task->job.suite->queue.items[listed];

	return needs_equal(item->needs, worker->task->needs) &&
	       slots_have_memory(worker->plan, worker->task, item->gpu_memory_mib);
}

void first_pass_feed(struct plan *plan, struct task *task)
{
	struct planned_suite *suite = task->job.suite;
	struct admission admission = {worker_admits, &(struct asking_worker){plan, task}};
	struct order order = {ORDER_FEED, task->id};
	int listed = -1;

	if (!suite->given_up && !suite->pausing && !task->cancelled)
		listed = queue_take_next(&suite->queue,
					 task->tests.len ? *VEC_LAST(&task->tests) : -1, admission);
	if (listed >= 0) {
		slots_assign(task, listed);
		VEC_PUSH(&order.tests, listed);
	}
	VEC_PUSH(&plan->outbox, order);
}

static struct crew crew_of(const struct plan *plan, const struct planned_suite *suite)
{
	struct crew crew = {0};

	VEC_EACH (each, &plan->tasks) {
		const struct task *task = *each;

		if (task->job.suite != suite || !job_is_bulk(&task->job) || task->winding_down ||
		    (task->tests.len && task->ended == task->tests.len &&
		     !suite->spec->framework->fed))
			continue;
		crew.busy++;
		crew.starting += !task->tests.len;
		if (task->started > task->ended)
			crew_note_test(&crew, plan->now - task->running_since,
				       task->running_since - task->first_started);
	}
	return crew;
}

static bool takes_batches(const struct planned_suite *suite)
{
	return !suite->spec->framework->fed || suite->tests->launched;
}

static int wanted_workers(const struct plan *plan, const struct planned_suite *suite, double work,
			  struct crew crew)
{
	if (suite->jobs != JOBS_AUTO)
		return suite->jobs;
	/* Where each test needs a process anyway, more workers cost nothing more. */
	if (takes_batches(suite) && !suite->pace.samples && suite->passes > 1)
		work = MAX(work, (double)suite->queue.pending *
					 (suite->pace.startup + suite->pace.first_test));
	/* Otherwise the shares of those that never start would each wait for another start-up. */
	return MAX(suite->promised_workers,
		   pace_workers(&suite->pace, work, crew, slots_limits(plan)));
}

static void take_batch(const struct plan *plan, struct planned_suite *suite, int first,
		       struct crew crew, struct intvec *tests)
{
	struct queue *queue = &suite->queue;
	size_t most = SIZE_MAX;
	double typical = pace_typical(&suite->pace, crew);
	double work = queue_work(queue, typical);
	int workers = wanted_workers(plan, suite, work, crew);
	double seconds = pace_batch_seconds(&suite->pace, work, workers, workers - crew.busy);
	bool blind = !suite->pace.samples && queue->unknown * 2 > queue->pending;

	suite->promised_workers = crew.busy + 1 < workers ? workers : 0;
	if (blind && slots_most(plan, suite) > 1) {
		size_t shares = FIRST_BATCH_SHARE * (size_t)slots_most(plan, suite);

		most = (queue->pending + queue->taken) / shares + 1;
		seconds = INFINITY;
	}
	queue_take_batch(queue, first, seconds > 0 ? seconds : INFINITY, typical, most,
			 (struct admission){suite_admits, suite}, tests);
}

static void strand_like(struct plan *plan, struct planned_suite *suite, struct needs needs)
{
	struct intvec tests = {0};

	for (size_t listed = 0; listed < suite->queue.count; listed++) {
		const struct queue_item *item = &suite->queue.items[listed];

		if (item->state != QUEUE_PENDING || item->needs.gpus != needs.gpus)
			continue;
		VEC_PUSH(&tests, suite->test_of[listed]);
		suite_settle(suite, (int)listed, ENDING_UNFINISHED);
	}
	health_strand(plan, tests);
}

bool first_pass_start_worker(struct plan *plan, struct planned_suite *suite)
{
	struct crew crew = crew_of(plan, suite);
	double work = queue_work(&suite->queue, pace_typical(&suite->pace, crew));
	struct job job = {suite, {.test = -1, .conditions.start = START_COLLECTED}};
	struct order order = {.goal = GOAL_SUITE};
	struct intvec gpus = {0};
	const struct queue_item *item;
	enum placement placement;
	int first;

	if (suite->queue.pending <= (size_t)crew.starting || slots_free(plan, suite) <= 0 ||
	    crew.busy >= wanted_workers(plan, suite, work, crew))
		return false;
	first = queue_peek(&suite->queue, (struct admission){suite_admits, suite});
	if (first < 0)
		return false;
	item = &suite->queue.items[first];
	placement = slots_place(plan, suite, item->needs, item->gpu_memory_mib, &gpus);
	if (placement == PLACEMENT_NEVER)
		strand_like(plan, suite, item->needs);
	if (placement != PLACEMENT_MADE)
		return placement == PLACEMENT_NEVER;
	if (takes_batches(suite))
		take_batch(plan, suite, first, crew, &order.tests);
	slots_start(plan, job, order, item->needs, gpus);
	return true;
}

/* A process that died before its first test would do so again for all that share that set-up. */
static void skip_past_set_up(struct task *task)
{
	const struct listed_test *tests = task->listed->listing.tests.items;
	const struct listed_test *first = &tests[task->tests.items[0]];

	VEC_EACH (listed, &task->tests)
		if (&tests[*listed] == first ||
		    (first->set_up_prefix &&
		     strncmp(tests[*listed].name, first->name, first->set_up_prefix) == 0))
			suite_settle(task->job.suite, *listed, ENDING_UNFINISHED);
}

static void count_barren_start(struct plan *plan, struct task *task)
{
	struct planned_suite *suite = task->job.suite;
	const struct listing *listing = &suite->tests->listing;
	bool one_program = listing->tests.items[0].group == VEC_LAST(&listing->tests)->group;

	if (!suite->spec->framework->fed)
		skip_past_set_up(task);
	/* Workers that were up together end for one reason, such as their server's death. */
	if (task->process <= suite->barren.newest)
		return;
	suite->barren.newest = plan->processes;
	/* One broken program among CTest's many says nothing of the others. */
	if (++suite->barren.starts < MOST_BARREN_STARTS || !one_program || suite->given_up)
		return;
	run_add_note(
		plan->run, NOTE_WARNING,
		"%s: %d processes in a row ended before running a test, so the rest were not run",
		suite->spec->config->name, MOST_BARREN_STARTS);
	suite->given_up = true;
}

void first_pass_worker_ended(struct plan *plan, struct task *task, bool barren)
{
	struct planned_suite *suite = task->job.suite;

	if (task->started)
		suite->barren.starts = 0;
	if (barren && !task->cancelled)
		count_barren_start(plan, task);
	VEC_EACH (listed, &task->tests)
		if (suite->queue.items[*listed].state == QUEUE_TAKEN)
			queue_set(&suite->queue, *listed, QUEUE_PENDING);
	if (suite->given_up)
		suite_give_up(suite);
}

bool first_pass_goes_on(const struct plan *plan, const struct planned_suite *suite)
{
	VEC_EACH (task, &plan->tasks)
		if ((*task)->job.suite == suite && task_makes_first_attempts(*task))
			return true;
	VEC_EACH (job, &plan->jobs)
		if (job->suite == suite && job->request.purpose == PURPOSE_FIRST && !plan->stopping)
			return true;
	return plan->held.len || (suite->queue.pending && !suite->pausing && !plan->stopping);
}
