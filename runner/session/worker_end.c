#include "session/worker.h"

#include "base/clock.h"
#include "base/files.h"
#include "diagnose/failure.h"
#include "diagnose/inspect.h"
#include "session/entries.h"
#include "session/record.h"
#include "session/target.h"

#include <math.h>
#include <sys/wait.h>

#define DUMP_STACKS_SIGNAL (SIGRTMIN + 4)
/* Time for the Python stacks to be printed. */
#define LEAST_INSPECTION_SECONDS 0.25
#define LONGEST_INSPECTION_SECONDS 30.0
/* A short limit for tests is no limit for importing PyTorch, or for a fixture's teardown. */
#define LEAST_STARTUP_SECONDS 600.0
#define LEAST_PAUSE_SECONDS 30.0
#define CANCELLATION_SECONDS 0.5

double worker_startup_limit(const struct suite_run *suite)
{
	return suite_timeout(suite) > 0 ? MAX(suite_timeout(suite), LEAST_STARTUP_SECONDS)
					: INFINITY;
}

/* The test whose time runs out first, or NULL. */
static struct live_test *most_pressed(const struct worker *worker)
{
	struct live_test *first = NULL;

	VEC_EACH (live, &worker->live)
		if (!live->cut && !live->unclear &&
		    live->ranks_ended <
			    MAX(MAX(worker->ranks_seen, worker->target->launcher.ranks), 1) &&
		    (!first || live->deadline < first->deadline))
			first = live;
	return first;
}

static double hang_deadline(const struct worker *worker)
{
	const struct live_test *live = most_pressed(worker);
	double timeout = suite_timeout(worker->job.suite);

	if (live)
		return live->deadline > 0 ? live->deadline : INFINITY;
	if (!worker->started)
		return worker->active_at + worker_startup_limit(worker->job.suite);
	if (worker->spoiled)
		return worker->active_at + LEAST_PAUSE_SECONDS;
	return timeout > 0 ? worker->active_at + MAX(timeout, LEAST_PAUSE_SECONDS) : INFINITY;
}

double worker_next_deadline(const struct worker *worker)
{
	if (worker->phase == WORKER_FINISHED)
		return 0;
	if (worker->phase == WORKER_WAITING)
		return INFINITY;
	if (worker->phase != WORKER_RUNNING || worker->instance->process->stopped ||
	    worker->signalled_at > 0)
		return clock_now() + 0.02;
	if (worker->instance->process->ended)
		return 0;
	return MIN(hang_deadline(worker), worker->stop_at > 0 ? worker->stop_at : INFINITY);
}

static struct fault_scene scene_of(const struct worker *worker)
{
	const struct process *process = worker->instance->process;

	/* Forks share a folder with their siblings; any other process has its own. */
	return (struct fault_scene){worker->instance->tool_dir, worker->forked ? process->pid : 0,
				    process->wait_status, worker->session->scratch.path,
				    worker->job.suite->framework->fed};
}

static int print_hang(void *context)
{
	const struct worker *worker = context;

	inspect_hang(session_tools(worker->session), worker->instance->process->pid);
	return 0;
}

static int print_fault(void *context)
{
	const struct worker *worker = context;
	struct fault_scene scene = scene_of(worker);

	inspect_fault(session_tools(worker->session), &scene);
	return 0;
}

static void begin_inspection(struct worker *worker, enum worker_phase phase, int (*print)(void *))
{
	struct session *session = worker->session;
	struct instance_listener listener = worker_listener(worker);
	char *dir = scratch_new_path(&session->scratch);

	worker->phase = phase;
	worker->inspection_began = clock_now();
	if (process_new(&worker->inspector, &session->loop, dir, true,
			(struct channel_listener){listener.output, NULL, worker}, NULL) == 0 &&
	    process_start(worker->inspector,
			  (struct keeper_job){.function = print, .argument = worker}, NULL) != 0)
		process_abandon(worker->inspector, 0);
	free(dir);
}

static bool inspection_over(struct worker *worker, double least_seconds)
{
	double spent = clock_now() - worker->inspection_began;

	if (worker->inspector) {
		if (spent > LONGEST_INSPECTION_SECONDS || worker->cancelled)
			process_stop(worker->inspector, 0);
		process_tick(worker->inspector);
	}
	if (spent < least_seconds || (worker->inspector && !worker->inspector->ended))
		return false;
	process_free(worker->inspector);
	worker->inspector = NULL;
	return true;
}

static void time_out(struct worker *worker)
{
	struct live_test *live = most_pressed(worker);

	worker->timed_out = !worker->spoiled;
	worker->spoiled = true;
	if (live) {
		live->ending = ENDING_TIMED_OUT;
		live->duration = clock_now() - live->started;
	}
	VEC_EACH (pid, &worker->instance->agents)
		if (*pid > 1)
			kill(*pid, DUMP_STACKS_SIGNAL);
	/* After the Python stacks: a debugger stops the process, and their lines would mix. */
	worker->phase = WORKER_INSPECTING_HANG;
	worker->inspection_began = clock_now();
}

static void stop_hung_process(struct worker *worker)
{
	struct process *process = worker->instance->process;
	double grace = worker->session->options->config->grace;

	VEC_EACH (live, &worker->live) {
		const struct listed_test *test = &worker->target->listing.tests.items[live->listed];

		process->stop_signal = test->stop_signal;
		grace = test->stop_grace > 0 ? test->stop_grace : grace;
	}
	process_stop(process, grace);
}

static void watch_hang_inspection(struct worker *worker)
{
	struct process *process = worker->instance->process;

	if (!inspection_over(worker, worker->hang_inspected || !worker->instance->agents.len
					     ? 0
					     : LEAST_INSPECTION_SECONDS))
		return;
	if (!worker->hang_inspected && !process->ended && !worker->cancelled) {
		worker->hang_inspected = true;
		begin_inspection(worker, WORKER_INSPECTING_HANG, print_hang);
		return;
	}
	worker->phase = WORKER_RUNNING;
	stop_hung_process(worker);
}

void worker_abandon(struct worker *worker, const char *reason)
{
	struct suite_run *suite = worker->job.suite;

	if (worker_is_bulk(worker)) {
		VEC_EACH (listed, &worker->tests)
			if (worker->assignments[*listed] != ACCOUNTED)
				queue_set(&suite->queue, *listed, QUEUE_PENDING);
	} else if (!worker->reported) {
		struct attempt attempt = worker_attempt(worker, worker->job.request.test);
		struct excerpt excerpt;

		capture_cut(&worker->capture, &excerpt);
		attempt_set_log(&attempt, &excerpt);
		attempt.ending = worker->cancelled && attempt.purpose == PURPOSE_FIRST
					 ? ENDING_UNFINISHED
					 : ENDING_UNUSABLE;
		attempt.note = note_text(span_of(reason));
		record_attempt(worker, attempt, buf_span(&excerpt.text), span_of(""));
		buf_release(&excerpt.text);
	}
	worker->phase = WORKER_FINISHED;
}

static bool has_result(const struct worker *worker, const struct live_test *live)
{
	return ending_is_failure(live->ending) || live->gpu_error ||
	       live->ranks_ended >= worker_ranks(worker);
}

/* A rank that has run ahead fails for want of one that died in an earlier test. */
static bool may_follow_from_death(const struct worker *worker, size_t live_at)
{
	const struct live_test *live = &worker->live.items[live_at];

	return live_at > 0 && worker->target->launcher.words.len && worker_is_bulk(worker) &&
	       !worker->instance->process->stopped && !live->gpu_error &&
	       live->ending == ENDING_FAILED;
}

/* Tests that have a result get it; gives whether one of them is why the process ended. */
static bool conclude_finished_tests(struct worker *worker)
{
	bool explained = worker->explained;

	for (size_t at = 0; at < worker->live.len;) {
		struct live_test *live = &worker->live.items[at];
		bool ends_process = live->gpu_error || live->ending == ENDING_TIMED_OUT ||
				    (ending_is_failure(live->ending) && worker->stop_at > 0);

		/* Once a rank has failed, the tests after it fail for want of that rank. */
		if (!has_result(worker, live) || may_follow_from_death(worker, at) ||
		    (explained && worker->target->launcher.words.len)) {
			at++;
			continue;
		}
		if (!live->ranks_ended && !ending_is_failure(live->ending)) {
			live->ending = ENDING_CRASHED;
			live->duration = clock_now() - live->started;
		}
		explained |= ends_process;
		worker_conclude_test(worker, at);
	}
	return explained;
}

static void blame_last_test(struct worker *worker)
{
	struct live_test *live = VEC_LAST(&worker->live);

	live->ending = ENDING_CRASHED;
	live->duration = clock_now() - live->started;
	if (worker->instance->process->lost_parent)
		capture_add(
			&worker->capture,
			span_of("\nculprit: its parent process was killed, and took it along\n"));
	worker_conclude_test(worker, worker->live.len - 1);
}

static void settle_unclear_tests(struct worker *worker)
{
	for (size_t at = worker->live.len; at-- > 0;) {
		struct live_test *live = &worker->live.items[at];

		if (!live->unclear || live->gpu_error)
			continue;
		if (worker_is_bulk(worker)) {
			record_alone(worker, live->listed,
				     "its process ended before its result was clear");
			worker_forget_test(worker, at);
		} else {
			live->ending = ENDING_FAILED;
		}
	}
}

static void run_live_tests_alone(struct worker *worker, const char *reason)
{
	while (worker_is_bulk(worker) && worker->live.len) {
		record_alone(worker, worker->live.items[0].listed, reason);
		worker_forget_test(worker, 0);
	}
}

/* For a process that died with tests under way, and none of them known to be the reason. */
static void account_for_death(struct worker *worker, int wait_status)
{
	bool launched = worker->target->launcher.words.len > 0;

	if (worker_is_bulk(worker) && worker->instance->process->lost_parent) {
		run_live_tests_alone(worker, "its parent process was killed");
	} else if (worker_is_bulk(worker) && launched && worker->live.len > 1) {
		entry_suspect(worker, wait_status);
		run_live_tests_alone(worker, "the ranks were in different tests when one died");
	} else {
		blame_last_test(worker);
		run_live_tests_alone(worker, "its process ended before its result was clear");
	}
}

/* Such as a leak report: it exits with the same status as a failed test, which may be excused. */
static bool sanitizer_spoke_last(const struct worker *worker)
{
	return output_has_sanitizer_finding(worker->session->stacks,
					    capture_latest(&worker->capture));
}

static bool wrapper_failed(const struct worker *worker)
{
	struct stacks *stacks = worker->session->stacks;

	return output_has_failed_step(stacks, buf_span(&worker->preamble)) ||
	       output_has_failed_step(stacks, capture_latest(&worker->capture));
}

static bool ended_normally(const struct worker *worker, int wait_status)
{
	if (worker->stray_gpu_error || worker->timed_out ||
	    (wait_status != 0 && (sanitizer_spoke_last(worker) || wrapper_failed(worker))))
		return false;
	/* A plugin says `done` knowing the exit status. */
	if (!worker->job.suite->framework->fed)
		return worker->ranks_done > 0;
	/* An agent says it first, each rank for itself, and then exits with 0. */
	return worker->ranks_done >= worker_ranks(worker) && wait_status == 0;
}

static bool sanitizer_set_status(const struct worker *worker, int wait_status)
{
	return worker->sanitized && WIFEXITED(wait_status) &&
	       WEXITSTATUS(wait_status) == SANITIZER_EXIT_STATUS;
}

static void account(struct worker *worker)
{
	struct process *process = worker->instance->process;
	int status = process->wait_status;
	bool explained;

	instance_finish(worker->instance, process->stopped || process->lost_parent ||
						  sanitizer_set_status(worker, status));
	settle_unclear_tests(worker);
	explained = conclude_finished_tests(worker) || worker->cancelled;
	if (!explained && worker->live.len) {
		account_for_death(worker, status);
		explained = true;
	}
	explained |= process->lost_parent ||
		     (sanitizer_set_status(worker, status) && !sanitizer_spoke_last(worker));
	if (!explained && !ended_normally(worker, status))
		entry_from_death(worker, status);
	entry_conclude_rerun(worker, explained);
	if (worker_is_bulk(worker) && !worker->cancelled)
		record_progress(worker);
	worker_abandon(worker, worker->cancelled ? "it was stopped before it ended"
						 : "its process ended before the test began");
}

static bool left_traces(const struct worker *worker)
{
	struct fault_scene scene = scene_of(worker);

	return !worker->cancelled && fault_left_traces(&scene);
}

/* A CI system that cancels a job signals all its processes, and a test may hear before we do. */
static bool may_have_been_cancelled(struct worker *worker)
{
	const struct process *process = worker->instance->process;
	int number = WIFSIGNALED(process->wait_status) ? WTERMSIG(process->wait_status) : 0;

	if (!process->ended || process->stopped || worker->cancelled ||
	    (number != SIGTERM && number != SIGINT && number != SIGHUP))
		return false;
	if (worker->signalled_at == 0)
		worker->signalled_at = clock_now();
	return clock_now() < worker->signalled_at + CANCELLATION_SECONDS;
}

static void watch_running(struct worker *worker)
{
	struct process *process = worker->instance->process;

	process_tick(process);
	if (may_have_been_cancelled(worker))
		return;
	if (process->ended && left_traces(worker))
		begin_inspection(worker, WORKER_INSPECTING_FAULT, print_fault);
	else if (process->ended)
		account(worker);
	else if (worker->stop_at > 0 && clock_now() >= worker->stop_at)
		process_stop(process, worker->session->options->config->grace);
	else if (!process->stopped && clock_now() >= hang_deadline(worker))
		time_out(worker);
}

static void watch_server(struct worker *worker)
{
	struct instance *server = worker->server->instance;

	if (server && clock_now() >= hang_deadline(worker) && !worker->server->readies)
		process_stop(server->process, worker->session->options->config->grace);
	worker_attach(worker);
}

void worker_tick(struct worker *worker)
{
	if (worker->phase == WORKER_WAITING)
		watch_server(worker);
	if (worker->phase == WORKER_INSPECTING_HANG)
		watch_hang_inspection(worker);
	if (worker->phase == WORKER_RUNNING)
		watch_running(worker);
	if (worker->phase == WORKER_INSPECTING_FAULT && inspection_over(worker, 0))
		account(worker);
}

void worker_cancel(struct worker *worker)
{
	if (worker->cancelled || worker->phase == WORKER_FINISHED)
		return;
	worker->cancelled = worker->spoiled = true;
	if (worker->phase == WORKER_WAITING)
		worker_abandon(worker, "it was stopped before it began");
	else
		process_stop(worker->instance->process, worker->session->options->config->grace);
}
