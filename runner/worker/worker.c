#include "worker/worker.h"

#include "base/clock.h"
#include "diagnose/inspect.h"

#include <math.h>
#include <sys/wait.h>

#define DUMP_STACKS_SIGNAL (SIGRTMIN + 4)
/* Time for the Python stacks to be printed. */
#define DUMPING_SECONDS 0.25
#define LONGEST_INSPECTION_SECONDS 30.0
#define CANCELLATION_SECONDS 0.5

static void enter(struct worker *worker, enum worker_state state)
{
	worker->state = state;
	worker->state_since = clock_now();
}

static double grace_of(const struct worker *worker)
{
	return worker->target->host->options.grace;
}

double worker_next_deadline(const struct worker *worker)
{
	const struct tracker *tracker = &worker->tracker;

	if (worker->state == WORKER_FINISHED || tracker->news.len)
		return 0;
	if (worker->state == WORKER_WAITING)
		return INFINITY;
	if (worker->state != WORKER_RUNNING || tracker->process->stopped ||
	    worker->signalled_at > 0)
		return clock_now() + 0.02;
	if (tracker->process->ended)
		return 0;
	return MIN(tracker_deadline(tracker), tracker->stop_at > 0 ? tracker->stop_at : INFINITY);
}

static struct fault_scene scene_of(const struct worker *worker)
{
	const struct process *process = worker->instance->process;

	/* Forks share a folder with their siblings; any other process has its own. */
	return (struct fault_scene){
		worker->instance->tool_dir, worker->start == START_COLD ? 0 : process->pid,
		instance_crash_status(worker->instance), worker->target->host->scratch.path,
		worker->target->spec->framework->fed};
}

static int print_hang(void *context)
{
	const struct worker *worker = context;

	inspect_hang(host_tools(worker->target->host), worker->instance->process->pid);
	return 0;
}

static int print_fault(void *context)
{
	const struct worker *worker = context;
	struct fault_scene scene = scene_of(worker);

	inspect_fault(host_tools(worker->target->host), &scene);
	return 0;
}

static void begin_inspection(struct worker *worker, enum worker_state state, int (*print)(void *))
{
	struct channel_listener listener = {worker->instance->listener.output, NULL, worker};

	enter(worker, state);
	if (host_new_process(worker->target->host, &worker->inspector, true, listener, NULL) == 0 &&
	    process_start(worker->inspector,
			  (struct keeper_job){.function = print, .argument = worker}, NULL) != 0)
		process_abandon(worker->inspector, 0);
}

static bool inspection_is_over(struct worker *worker)
{
	if (!worker->inspector)
		return true;
	if (clock_now() > worker->state_since + LONGEST_INSPECTION_SECONDS ||
	    worker->tracker.cancelled)
		process_stop(worker->inspector, 0);
	process_tick(worker->inspector);
	if (!worker->inspector->ended)
		return false;
	process_free(worker->inspector);
	worker->inspector = NULL;
	return true;
}

static void time_out(struct worker *worker)
{
	tracker_time_out(&worker->tracker);
	VEC_EACH (pid, &worker->instance->agents)
		if (*pid > 1)
			kill(*pid, DUMP_STACKS_SIGNAL);
	enter(worker, WORKER_DUMPING_STACKS);
}

static void stop_hung_process(struct worker *worker)
{
	struct process *process = worker->instance->process;
	double grace = grace_of(worker);

	VEC_EACH (live, &worker->tracker.live) {
		const struct listed_test *test =
			&worker->target->tests.listing.tests.items[live->listed];

		process->stop_signal = test->stop_signal;
		grace = test->stop_grace > 0 ? test->stop_grace : grace;
	}
	process_stop(process, grace);
	enter(worker, WORKER_RUNNING);
}

/* The debugger comes second: it stops the process, and the lines of the two would mix. */
static void watch_dumping(struct worker *worker)
{
	if (worker->instance->agents.len && clock_now() < worker->state_since + DUMPING_SECONDS)
		return;
	if (worker->instance->process->ended || worker->tracker.cancelled)
		stop_hung_process(worker);
	else
		begin_inspection(worker, WORKER_INSPECTING_HANG, print_hang);
}

static void finish(struct worker *worker)
{
	const struct process *process = worker->instance->process;

	takeover_close(worker->launch.takeover);
	worker->launch.takeover = NULL;
	instance_finish(worker->instance, process->stopped || process->lost_parent ||
						  tracker_status_is_sanitizers(&worker->tracker));
	tracker_finish(&worker->tracker);
	worker->barren = tracker_was_barren(&worker->tracker);
	enter(worker, WORKER_FINISHED);
}

static bool left_traces(const struct worker *worker)
{
	struct fault_scene scene = scene_of(worker);

	return !worker->tracker.cancelled && fault_left_traces(&scene);
}

/* A CI system that cancels a job signals all its processes, and a test may hear before we do. */
static bool may_have_been_cancelled(struct worker *worker)
{
	const struct process *process = worker->instance->process;
	int number = WIFSIGNALED(process->wait_status) ? WTERMSIG(process->wait_status) : 0;

	if (!process->ended || process->stopped || worker->tracker.cancelled ||
	    (number != SIGTERM && number != SIGINT && number != SIGHUP))
		return false;
	if (worker->signalled_at == 0)
		worker->signalled_at = clock_now();
	return clock_now() < worker->signalled_at + CANCELLATION_SECONDS;
}

static void watch_running(struct worker *worker)
{
	struct process *process = worker->instance->process;
	const struct tracker *tracker = &worker->tracker;

	process_tick(process);
	if (may_have_been_cancelled(worker))
		return;
	if (process->ended && left_traces(worker))
		begin_inspection(worker, WORKER_INSPECTING_FAULT, print_fault);
	else if (process->ended)
		finish(worker);
	else if (tracker->stop_at > 0 && clock_now() >= tracker->stop_at)
		process_stop(process, grace_of(worker));
	else if (!process->stopped && clock_now() >= tracker_deadline(tracker))
		time_out(worker);
}

static void watch_server(struct worker *worker)
{
	struct instance *server = worker->server->instance;

	if (server && clock_now() >= tracker_deadline(&worker->tracker) && !worker->server->readies)
		process_stop(server->process, grace_of(worker));
	worker_attach(worker);
}

static void describe_process(struct worker *worker, struct attempt *attempt)
{
	const struct devices *devices = monitor_devices(worker->target->host->monitor);
	struct buf gpus = {0};

	attempt->process = worker->tracker.order.process;
	attempt->conditions.start = worker->start;
	attempt->unfenced = !worker->tracker.fenced;
	attempt->gpu_memory_mib = worker->peak_mib;
	VEC_EACH (gpu, &worker->launch.gpus)
		buf_printf(&gpus, "%s%s", gpus.len ? "," : "", devices->gpus.items[*gpu].id);
	if (gpus.len)
		attempt_details(attempt)->gpu = gpus.data;
}

static void describe_inputs(struct worker *worker, struct attempt *attempt)
{
	const struct process *process = worker->tracker.process;
	struct inputs *inputs = &attempt_details(attempt)->inputs;

	/* A framework may know a test's result without starting anything. */
	target_inputs(worker->target, process && process->pid ? process->channel_path : NULL,
		      inputs);
	if (attempt->cause)
		worktree_note_lack(worker->target->worktree, attempt->cause, inputs);
	else
		strvec_release(&inputs->packages);
}

static void post(struct worker *worker, struct news news)
{
	news.order = worker->tracker.order.id;
	host_post(worker->target->host, news);
}

static void end_order(struct worker *worker)
{
	struct mailbox results = {0};

	tries_conclude(&worker->tries, &results);
	VEC_EACH (news, &results)
		post(worker, *news);
	post(worker, (struct news){NEWS_ORDER_DONE, .barren = worker->barren});
	VEC_RELEASE(&results);
}

static void post_news(struct worker *worker)
{
	struct tracker *tracker = &worker->tracker;
	struct host *host = worker->target->host;

	if (tracker->news.len && tracker->process) {
		int seen = monitor_take_peak_mib(host->monitor, tracker->process->pid);

		worker->peak_mib = MAX(worker->peak_mib, seen);
	}
	if (tracker->spoiled && !worker->winding_down) {
		worker->winding_down = true;
		VEC_PUSH(&tracker->news, (struct news){NEWS_WINDING_DOWN});
	}
	VEC_EACH (news, &tracker->news) {
		if (news->type == NEWS_ATTEMPT_ENDED || news->type == NEWS_ENTRY)
			describe_process(worker, &news->attempt);
		if (worker->target->worktree &&
		    (news->type == NEWS_ATTEMPT_ENDED || news->type == NEWS_INNER_TEST))
			describe_inputs(worker, &news->attempt);
		if (!tries_hold(&worker->tries, worker->target->tests.listing.repeat, *news))
			post(worker, *news);
	}
	tracker->news.len = 0;
}

/* A script's time limit is for its own steps; the tests that we run for it have theirs. */
static void stop_clock_while_awaited(struct worker *worker)
{
	if (worker->launch.takeover && takeover_is_awaited(worker->launch.takeover))
		VEC_EACH (live, &worker->tracker.live)
			live->deadline += live->deadline > 0 ? clock_now() - worker->ticked_at : 0;
	worker->ticked_at = clock_now();
}

void worker_tick(struct worker *worker)
{
	stop_clock_while_awaited(worker);
	if (worker->state == WORKER_WAITING)
		watch_server(worker);
	if (worker->state == WORKER_DUMPING_STACKS)
		watch_dumping(worker);
	if (worker->state == WORKER_INSPECTING_HANG && inspection_is_over(worker))
		stop_hung_process(worker);
	if (worker->state == WORKER_RUNNING)
		watch_running(worker);
	if (worker->state == WORKER_INSPECTING_FAULT && inspection_is_over(worker))
		finish(worker);
	post_news(worker);
	if (worker->state == WORKER_FINISHED && !worker->tracker.cancelled &&
	    tries_go_on(&worker->tries, worker->target->tests.listing.repeat)) {
		worker_try_again(worker);
		post_news(worker);
	}
	if (worker->state == WORKER_FINISHED)
		end_order(worker);
}

void worker_cancel(struct worker *worker)
{
	if (worker->tracker.cancelled || worker->state == WORKER_FINISHED)
		return;
	worker->tracker.cancelled = worker->tracker.spoiled = true;
	if (worker->state != WORKER_WAITING) {
		process_stop(worker->instance->process, grace_of(worker));
		return;
	}
	tracker_abandon(&worker->tracker, "it was stopped before it began");
	enter(worker, WORKER_FINISHED);
}

void worker_free(struct worker *worker)
{
	const struct process *process = worker->tracker.process;

	if (worker->target->worktree && process &&
	    (!process->ended || process->stopped || process->lost_parent))
		worktree_note_kill(worker->target->worktree);
	takeover_close(worker->launch.takeover);
	instance_free(worker->instance);
	process_free(worker->inspector);
	if (worker->server)
		worker->server->users--;
	tracker_release(&worker->tracker);
	tries_release(&worker->tries);
	launch_release(&worker->launch);
	free(worker);
}
