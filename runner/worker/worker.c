#include "worker/worker.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "worker/interruption.h"
#include "worker/reproduction.h"

#include <math.h>
#include <sys/wait.h>

#define LONGEST_DEBUGGING_SECONDS 30.0
#define CANCELLATION_SECONDS 0.5
#define FREEZING_SECONDS 0.02
/* A test that has run for less is hardly what held up the job, so Ctrl-C need not wait. */
#define WORTH_A_DEBUGGER_SECONDS 1.0

static struct host *host_of(const struct worker *worker)
{
	return worker->target->host;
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

/* A shell passes on its program's signal as a status. */
static bool was_cancelling_signal(const struct process *process)
{
	int status = process->wait_status;
	int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;

	return number == SIGTERM || number == SIGINT || number == SIGHUP || process->lost_parent;
}

static void time_out(struct worker *worker)
{
	tracker_time_out(&worker->tracker);
	inspection_begin(&worker->inspection, worker->instance, LONGEST_DEBUGGING_SECONDS, false);
	worker->state = WORKER_INSPECTING_HANG;
}

/* A limit that is short, for the sake of tests, does not cut off the writing of coverage. */
static void watch_exit(struct worker *worker)
{
	struct tracker *tracker = &worker->tracker;
	struct exit_watch *watch = &worker->exit;

	if (exit_hangs(watch, worker->instance, tracker_tests_are_over(tracker))) {
		tracker_hang_at_exit(tracker);
		inspection_begin_at_exit(&worker->inspection, worker->instance);
		worker->state = WORKER_INSPECTING_HANG;
	} else if (watch->moved_data_at < watch->began + DEFAULT_TIMEOUT_SECONDS) {
		tracker->active_at = MAX(tracker->active_at, watch->moved_data_at);
	}
}

static void interrupt(struct worker *worker)
{
	struct tracker *tracker = &worker->tracker;
	const struct process *process = worker->instance->process;
	bool lasted = clock_now() - tracker->active_at >= WORTH_A_DEBUGGER_SECONDS;

	if (process->ended && process->wait_status == 0 && tracker_tests_are_over(tracker)) {
		worker->state = WORKER_RUNNING;
		return;
	}
	tracker_interrupt(tracker);
	if (!process->ended)
		tracker->awaited_program = interruption_program(process->pid);
	inspection_begin(&worker->inspection, worker->instance,
			 lasted ? host_of(worker)->debug_until - clock_now() : 0, true);
	worker->state = WORKER_INSPECTING_HANG;
}

static void stop_hung_process(struct worker *worker)
{
	struct process *process = worker->instance->process;
	double grace = host_grace(host_of(worker));

	VEC_EACH (live, &worker->tracker.live) {
		const struct listed_test *test =
			&worker->target->tests.listing.tests.items[live->listed];

		if (worker->tracker.cancelled)
			break;
		process->stop_signal = test->stop_signal;
		grace = test->stop_grace > 0 ? test->stop_grace : grace;
	}
	process_stop(process, grace);
	worker->state = WORKER_RUNNING;
}

static void finish(struct worker *worker)
{
	const struct process *process = worker->instance->process;

	takeover_close(worker->launch.takeover);
	worker->launch.takeover = NULL;
	instance_finish(worker->instance, process->stopped || process->lost_parent ||
						  worker->tracker.timed_out ||
						  worker->tracker.interrupted_at > 0 ||
						  tracker_status_is_sanitizers(&worker->tracker));
	tracker_finish(&worker->tracker);
	worker->barren = tracker_was_barren(&worker->tracker);
	worker->state = WORKER_FINISHED;
}

static bool read_traces(struct worker *worker)
{
	const struct tracker *tracker = &worker->tracker;

	return (!tracker->cancelled || tracker->interrupted_at > 0) &&
	       inspection_read_traces(&worker->inspection, worker->instance);
}

/* A CI system that cancels a job signals all its processes, and a test may hear before we do. */
static bool may_have_been_cancelled(struct worker *worker)
{
	const struct process *process = worker->instance->process;

	if (!process->ended || process->stopped || worker->tracker.cancelled ||
	    worker->tracker.timed_out || !was_cancelling_signal(process))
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
	if (process->ended && read_traces(worker))
		worker->state = WORKER_INSPECTING_FAULT;
	else if (process->ended)
		finish(worker);
	else if (tracker->stop_at > 0 && clock_now() >= tracker->stop_at)
		process_stop(process, host_grace(host_of(worker)));
	else if (!process->stopped && clock_now() >= tracker_deadline(tracker))
		time_out(worker);
	else if (!process->stopped && !tracker->spoiled && process->pid)
		watch_exit(worker);
}

static void watch_server(struct worker *worker)
{
	struct instance *server = worker->server->instance;

	if (server && clock_now() >= tracker_deadline(&worker->tracker) && !worker->server->readies)
		process_stop(server->process, host_grace(host_of(worker)));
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
	if (worker->launch.method.tool == TOOL_TRACE && worker->tracker.process) {
		char *path = host_trace_path(host_of(worker), attempt->process);

		attempt_details(attempt)->traced = instance_keep_trace(worker->instance, path);
		free(path);
	}
}

static void describe_inputs(struct worker *worker, struct news *news)
{
	const struct listing *listing = &worker->target->tests.listing;
	const char *name =
		news->name || news->test < 0 ? news->name : listing->tests.items[news->test].name;
	struct attempt *attempt = &news->attempt;
	const struct process *process = worker->tracker.process;
	struct inputs *inputs = &attempt_details(attempt)->inputs;

	/* A framework may know a test's result without starting anything. */
	target_inputs(worker->target, process && process->pid ? process->channel_path : NULL,
		      inputs);
	if (name && (attempt->cause || attempt->seen == ENDING_PASSED))
		worktree_note_result(worker->target->worktree, name, attempt);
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
		if (news->type == NEWS_ATTEMPT_ENDED || news->type == NEWS_ENTRY ||
		    news->type == NEWS_INNER_TEST)
			reproduction_describe(worker, news);
		if (worker->target->worktree &&
		    (news->type == NEWS_ATTEMPT_ENDED || news->type == NEWS_INNER_TEST))
			describe_inputs(worker, news);
		if (worker->leftovers.rules.record && news->type == NEWS_ATTEMPT_ENDED &&
		    news->attempt.seen == ENDING_PASSED)
			leftovers_find(&worker->leftovers, worker->target, &news->attempt);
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

/* The reports come first, even if the stacks are slow or a GPU driver holds on to the process. */
static void keep_time(struct worker *worker)
{
	const struct host *host = host_of(worker);
	struct process *process = worker->instance ? worker->instance->process : NULL;

	if (host->stop_by == 0 || !process)
		return;
	if (clock_now() >= host->stop_by ||
	    (worker->inspection.step == INSPECTION_DEBUGGING && clock_now() >= host->debug_until))
		inspection_cut_short(&worker->inspection);
	if (process->stopped)
		process->kill_at = MIN(process->kill_at, host->kill_by);
	if (process->stopped && clock_now() >= host->stop_by)
		process_forsake(process);
}

void worker_tick(struct worker *worker)
{
	takeover_catch_up(worker->launch.takeover);
	stop_clock_while_awaited(worker);
	if (worker->state == WORKER_WAITING)
		watch_server(worker);
	if (worker->state == WORKER_FREEZING && clock_now() >= worker->frozen_at + FREEZING_SECONDS)
		interrupt(worker);
	keep_time(worker);
	if (worker->state == WORKER_INSPECTING_HANG && inspection_is_over(&worker->inspection))
		stop_hung_process(worker);
	if (worker->state == WORKER_RUNNING)
		watch_running(worker);
	if (worker->state == WORKER_INSPECTING_FAULT && inspection_is_over(&worker->inspection))
		finish(worker);
	post_news(worker);
	if (worker->state == WORKER_FINISHED && !worker->tracker.cancelled &&
	    host_of(worker)->stop_by == 0 &&
	    tries_go_on(&worker->tries, worker->target->tests.listing.repeat)) {
		exit_watch_release(&worker->exit);
		worker_try_again(worker);
		post_news(worker);
	}
	if (worker->state == WORKER_FINISHED) {
		leftovers_put_back(&worker->leftovers);
		end_order(worker);
	}
}

/* A script that waits for one of its suites is not what the job was waiting for. */
static bool is_worth_naming(const struct worker *worker)
{
	const struct process *process = worker->instance->process;

	return host_of(worker)->stop_by > 0 && worker->state == WORKER_RUNNING &&
	       !process->stopped && !worker->tracker.spoiled &&
	       !(worker->launch.takeover && takeover_is_awaited(worker->launch.takeover));
}

void worker_cancel(struct worker *worker)
{
	if (worker->tracker.cancelled || worker->state == WORKER_FINISHED)
		return;
	if (worker->state != WORKER_WAITING && is_worth_naming(worker)) {
		/* Otherwise the stack could be that of a later test than the one that we name. */
		if (!worker->instance->process->ended)
			proctree_signal(worker->instance->process->pid, SIGSTOP);
		worker->frozen_at = clock_now();
		worker->state = WORKER_FREEZING;
		return;
	}
	worker->tracker.cancelled = worker->tracker.spoiled = true;
	if (worker->state == WORKER_WAITING) {
		tracker_abandon(&worker->tracker, "it was stopped before it began");
		worker->state = WORKER_FINISHED;
	} else if (worker->state == WORKER_RUNNING) {
		process_stop(worker->instance->process, host_grace(host_of(worker)));
	} else if (host_of(worker)->stop_by == 0) {
		inspection_cut_short(&worker->inspection);
	}
}

void worker_free(struct worker *worker)
{
	const struct process *process = worker->tracker.process;

	if (worker->target->worktree && process &&
	    (!process->ended || process->stopped || process->lost_parent))
		worktree_note_kill(worker->target->worktree);
	takeover_close(worker->launch.takeover);
	instance_free(worker->instance);
	inspection_release(&worker->inspection);
	exit_watch_release(&worker->exit);
	if (worker->server)
		worker->server->users--;
	tracker_release(&worker->tracker);
	leftovers_release(&worker->leftovers);
	tries_release(&worker->tries);
	launch_release(&worker->launch);
	free(worker);
}
