#include "schedule/slots.h"

#include "verdict/reruns.h"

int slots_most(const struct plan *plan, const struct planned_suite *suite)
{
	return suite->jobs == JOBS_AUTO ? plan->capacity.cpus : suite->jobs;
}

static int slots_of(const struct plan *plan, const struct planned_suite *suite, struct needs needs)
{
	return MIN(MAX(needs.slots, 1), slots_most(plan, suite));
}

int slots_free(const struct plan *plan, const struct planned_suite *suite)
{
	int limit = slots_most(plan, suite), used = 0;

	VEC_EACH (each, &plan->tasks) {
		const struct task *task = *each;

		/* What a script starts side by side, it has chosen to. */
		if (!task->job.suite || task->aside || (suite->awaited && task->job.suite != suite))
			continue;
		limit = MIN(limit, slots_most(plan, task->job.suite));
		used += slots_of(plan, task->job.suite, task->needs);
	}
	return limit - used;
}

bool gpus_include(const struct intvec *gpus, size_t gpu)
{
	VEC_EACH (each, gpus)
		if ((size_t)*each == gpu)
			return true;
	return gpus->len == 0;
}

static struct gpu_load load_of(const struct plan *plan, size_t gpu, const struct task *except)
{
	const struct gpu *device = &plan->devices->gpus.items[gpu];
	struct gpu_load load = {.total_mib = device->total_mib, .bad = device->health == GPU_BAD};

	VEC_EACH (each, &plan->tasks) {
		const struct task *task = *each;
		size_t first = task->gpus.len ? (size_t)task->gpus.items[0] : 0;

		if (task == except || task->type != ORDER_RUN ||
		    plan_script_waits(plan, task->job.suite) || !gpus_include(&task->gpus, gpu))
			continue;
		load.workers++;
		load.exclusive |= task->needs.whole_gpu;
		if (task->needs.gpus || gpu == first)
			load.reserved_mib += task->reserved_mib;
	}
	return load;
}

enum placement slots_place(const struct plan *plan, const struct planned_suite *suite,
			   struct needs needs, int memory_mib, struct intvec *gpus)
{
	size_t count = plan->devices->gpus.len;
	struct gpu_load *loads;
	enum placement placement;

	if (slots_of(plan, suite, needs) > slots_free(plan, suite) ||
	    ((needs.gpus || needs.whole_gpu) && !plan->devices->known))
		return PLACEMENT_LATER;
	/* With no device that we can see, having it to oneself means running alone. */
	VEC_EACH (task, &plan->tasks)
		if (!count && (*task)->type == ORDER_RUN &&
		    !plan_script_waits(plan, (*task)->job.suite) &&
		    (needs.whole_gpu || (*task)->needs.whole_gpu))
			return PLACEMENT_LATER;
	loads = xcalloc(count, sizeof(*loads));
	for (size_t gpu = 0; gpu < count; gpu++)
		loads[gpu] = load_of(plan, gpu, NULL);
	placement = place_process(loads, count, needs, memory_mib, gpus);
	free(loads);
	if (placement != PLACEMENT_MADE)
		VEC_RELEASE(gpus);
	return placement;
}

bool slots_have_memory(const struct plan *plan, const struct task *task, int memory_mib)
{
	for (size_t gpu = 0; gpu < plan->devices->gpus.len; gpu++) {
		struct gpu_load load;

		if (memory_mib <= task->reserved_mib || !gpus_include(&task->gpus, gpu))
			continue;
		load = load_of(plan, gpu, task);
		if (!gpu_has_room(&load, memory_mib))
			return false;
		if (!task->needs.gpus)
			break;
	}
	return true;
}

struct pace_limits slots_limits(const struct plan *plan)
{
	struct pace_limits limits = {.cpus = plan->capacity.cpus, .workers = plan_workers(plan)};
	const struct planned_suite *running = plan_running_suite(plan);
	bool spread = running && running->spec->config->gpus;

	VEC_EACH (gpu, &plan->devices->gpus) {
		if (gpu->health == GPU_BAD || (limits.gpus && !spread))
			continue;
		limits.gpus++;
		limits.gpu_free_mib += gpu->total_mib ? gpu->free_mib : INT32_MAX / 1024;
	}
	return limits;
}

struct method slots_method(const struct plan *plan, const struct planned_suite *suite,
			   struct method requested)
{
	struct method own = plan->run->facts.method;

	requested.switches |= own.switches;
	if (requested.tool == TOOL_NONE)
		requested.tool = own.tool;
	if (suite->jobs > 1 || suite->jobs == JOBS_AUTO)
		requested.switches |= SWITCH_SHARE_GPU;
	/* A sanitizer takes the fault for itself, and refuses to run beside the dump. */
	if (tool_is_sanitizer(requested.tool))
		requested.switches &= ~(unsigned)SWITCH_CORE_DUMP;
	return requested;
}

static int first_free_slot(const struct plan *plan)
{
	for (int slot = 0;; slot++) {
		bool taken = false;

		VEC_EACH (task, &plan->tasks)
			taken |= (*task)->type == ORDER_RUN && (*task)->slot == slot;
		if (!taken)
			return slot;
	}
}

void slots_assign(struct task *task, int listed)
{
	VEC_PUSH(&task->tests, listed);
	if (job_is_bulk(&task->job))
		task->reserved_mib = MAX(task->reserved_mib,
					 task->job.suite->queue.items[listed].gpu_memory_mib);
}

static bool is_like_cold_rerun(const struct request *request, enum purpose purpose,
			       const struct conditions *conditions)
{
	return purpose == request->purpose && conditions->tree == request->conditions.tree &&
	       conditions->start == START_COLD;
}

/* The trees' cold reruns draw the same numbers in turn, so that bad luck is not one's alone. */
static int next_draw(const struct plan *plan, const struct request *request)
{
	int draw = 1;

	if (plan->repeats || plan->judged || request->conditions.start != START_COLD ||
	    request->together.len ||
	    (request->purpose != PURPOSE_CONFIRM && request->purpose != PURPOSE_REPLAY))
		return 0;
	EACH_ATTEMPT (attempt, plan->run->tests.items[request->test])
		draw += is_like_cold_rerun(request, attempt->purpose, &attempt->conditions);
	VEC_EACH (task, &plan->tasks) {
		const struct request *other = &(*task)->job.request;

		draw += (*task)->type == ORDER_RUN && other->test == request->test &&
			!(*task)->ended &&
			is_like_cold_rerun(request, other->purpose, &other->conditions);
	}
	return draw;
}

static void describe_process(struct plan *plan, const struct job *job, struct needs needs,
			     struct order *order)
{
	const struct conditions *asked = &job->request.conditions;
	bool first = job->request.purpose == PURPOSE_FIRST;

	order->type = ORDER_RUN;
	order->conditions = (struct conditions){
		asked->tree, slots_method(plan, job->suite, asked->method), asked->start};
	if (needs.whole_gpu)
		order->conditions.method.switches &= ~(unsigned)SWITCH_SHARE_GPU;
	if (job->request.purpose == PURPOSE_COLD_CACHE)
		order->conditions.start = START_COLD;
	order->hides_leftovers = job->request.purpose == PURPOSE_CLEAN;
	if (order->hides_leftovers ||
	    (job->request.purpose == PURPOSE_COLD_CACHE && asked->tree == TREE_CHANGE &&
	     (!asked->after.len ||
	      plan->run->tests.items[job->request.test]->scope != SCOPE_TEST))) {
		const struct test *test = plan->run->tests.items[job->request.test];
		const struct attempt *failed = test_first_attempt(test);

		order->finds_leftovers = true;
		order->first =
			(struct first_run){failed->started, failed->started + failed->duration,
					   test->id, failed->process <= plan->old_processes};
	}
	order->draw = next_draw(plan, &job->request);
	order->process = ++plan->processes;
	order->slot = first_free_slot(plan);
	order->slots = slots_most(plan, job->suite);
	order->first_pass = first && !asked->after.len;
	order->reports_entries |= first;
	order->may_preload = !first && !plan->repeats && (!plan->judged || plan->tracing);
	order->switched = asked->method.switches != 0;
	/* Only a first pass reports the tests inside. */
	order->counts_inner = !plan->repeats && (!first || order->first_pass);
	order->wants_spare = plan->failed && !plan->run->facts.no_reruns && !plan->judged;
	order->fresh_seeds = plan->repeats && plan->options.repeat->fresh_seeds;
	order->shift_layout = plan->repeats && plan->options.repeat->shift_layout;
}

void slots_start(struct plan *plan, struct job job, struct order order, struct needs needs,
		 struct intvec gpus)
{
	struct task *task;
	int workers;

	describe_process(plan, &job, needs, &order);
	/* A script may have chosen the GPUs itself. */
	if (gpus.len < plan->devices->gpus.len && !job.suite->spec->started_by)
		order.gpus = intvec_copy(&gpus);
	task = plan_order(plan, order, job);
	task->listed = suite_listing(job.suite, order.conditions.tree)->tests;
	task->members = task->job.request.together;
	task->job.request.together = (struct intvec){0};
	task->needs = needs;
	task->gpus = gpus;
	task->process = order.process;
	task->slot = order.slot;
	task->first_pass = order.first_pass;
	task->hides_gpus = order.gpus.len > 0;
	VEC_EACH (test, &order.tests)
		slots_assign(task, *test);
	workers = plan_workers(plan);
	plan->figures.workers = MAX(plan->figures.workers, workers);
	VEC_EACH (each, &plan->tasks)
		(*each)->shared |= workers > 1;
}
