#include "session/worker.h"

#include "base/clock.h"
#include "base/text.h"
#include "exec/protocol.h"
#include "session/dispatch.h"
#include "session/entries.h"
#include "session/opaque.h"
#include "session/record.h"
#include "session/target.h"

enum {
	LONGEST_REPORT = 4 << 20,
	LONGEST_PREAMBLE = 1 << 20,
	MOST_RANKS = 1 << 16
};
/* Cold serial compiles and sanitizers are slow, and the switches can make a test hang. */
#define DIAGNOSIS_LEAST_SECONDS 120.0
#define DIAGNOSIS_SLOWDOWN 10
#define SANITIZER_SLOWDOWN 50

int worker_ranks(const struct worker *worker)
{
	if (!worker->target->launcher.words.len)
		return 1;
	if (worker->target->launcher.ranks)
		return worker->target->launcher.ranks;
	/* A rank may not have spoken yet, so until the end no count of them is enough. */
	return worker->instance->process->ended ? MAX(worker->ranks_seen, 1) : MOST_RANKS + 1;
}

/* How the job's test first ran, or the program that it is inside. May give NULL. */
static const struct attempt *first_run_of_subject(const struct worker *worker)
{
	const struct suite_run *suite = worker->job.suite;
	int test = worker->job.request.test;

	if (opaque_is_inner(suite, test))
		test = suite->test_of[opaque_holder(suite, test)];
	return test_first_attempt(worker->session->run->tests.items[test]);
}

static double timeout_for(const struct worker *worker, int listed)
{
	const struct request *request = &worker->job.request;
	double timeout = target_timeout(worker->target, listed);
	bool slowed =
		request->purpose == PURPOSE_DIAGNOSE || request->purpose == PURPOSE_COLD_CACHE;
	/* Even a test with no limit must not hang the run in a rerun, which nobody asked for. */
	bool endless =
		timeout <= 0 && request->purpose != PURPOSE_FIRST && !worker->session->repeats;
	const struct attempt *first;

	if (listed != worker->subject || !(slowed || endless))
		return timeout;
	first = first_run_of_subject(worker);
	if (!first || first->ending == ENDING_TIMED_OUT)
		return timeout;
	return MAX(DIAGNOSIS_LEAST_SECONDS,
		   first->duration * (tool_is_sanitizer(request->conditions.method.tool)
					      ? SANITIZER_SLOWDOWN
					      : DIAGNOSIS_SLOWDOWN));
}

static struct live_test *find_live(struct worker *worker, int listed)
{
	VEC_EACH (live, &worker->live)
		if (live->listed == listed)
			return live;
	return NULL;
}

static bool counts(const struct worker *worker, int listed)
{
	return worker_is_bulk(worker) || listed == worker->subject;
}

static void separate_output(struct worker *worker)
{
	struct live_test *newest = worker->live.len ? VEC_LAST(&worker->live) : NULL;

	/* Ranks run ahead of each other, so their output goes to the test that ends next. */
	if (worker->target->launcher.words.len)
		return;
	capture_cut(&worker->capture, newest && !newest->cut ? &newest->excerpt : NULL);
	if (newest)
		newest->cut = true;
}

static struct live_test *begin_test(struct worker *worker, int listed)
{
	struct live_test live = {.listed = listed, .started = clock_now()};

	live.in_hindsight = worker->instance->process->ended;
	if (!worker->started && !worker->job.suite->framework->fed)
		buf_add(&worker->preamble,
			utf8_tail(capture_latest(&worker->capture), LONGEST_PREAMBLE));
	if (!live.in_hindsight || worker->live.len)
		separate_output(worker);
	live.timeout = timeout_for(worker, listed);
	live.deadline = live.timeout > 0 ? live.started + live.timeout : 0;
	VEC_PUSH(&worker->live, live);
	worker->assignments[listed] = STARTED;
	if (worker->started == 0)
		worker->first_started = live.started;
	if (worker->started++ == 0 && worker_is_bulk(worker))
		pace_note_startup(&worker->job.suite->pace, live.started - worker->launched);
	if (counts(worker, listed))
		journal_add_start(&worker->session->journal,
				  worker_is_bulk(worker) ? worker->job.suite->test_of[listed]
							 : worker->job.request.test,
				  worker->number);
	return VEC_LAST(&worker->live);
}

/* NULL for a test that was not given to this worker, or is over. */
static struct live_test *live_test_of(struct worker *worker, const struct event *event)
{
	if (event->test < 0 || (size_t)event->test >= worker->target->listing.tests.len)
		return NULL;
	if (worker->assignments[event->test] == ASSIGNED)
		return begin_test(worker, event->test);
	return find_live(worker, event->test);
}

static int severity(enum ending ending)
{
	static const int ranks[ENDING_UNUSABLE + 1] = {
		[ENDING_SKIPPED] = 1,   [ENDING_PASSED] = 2,   [ENDING_ABSENT] = 3,
		[ENDING_UNUSABLE] = 3,  [ENDING_FAILED] = 4,   [ENDING_CRASHED] = 5,
		[ENDING_TIMED_OUT] = 6, [ENDING_GPU_FAULT] = 7};

	return ranks[ending];
}

static void take_result(struct worker *worker, struct live_test *live, const struct event *event)
{
	bool launched = worker->target->launcher.words.len > 0;

	live->ranks_ended++;
	if (event->seconds > 0 || !live->unclear)
		live->duration =
			MAX(live->duration,
			    event->seconds > 0 ? event->seconds : clock_now() - live->started);
	live->unclear = false;
	/* The first rank to fail is the likeliest cause; the others were waiting for it. */
	if (severity(event->ending) <= severity(live->ending))
		return;
	live->ending = event->ending;
	buf_truncate(&live->report, 0);
	buf_append(&live->report, event->text.data, MIN(event->text.len, LONGEST_REPORT));
	if (launched && ending_is_failure(event->ending))
		live->failed_rank = event->rank + 1;
}

/*
 * The other ranks may wait for the one that failed for ever, so all of them start again. But not
 * while one is still in an earlier test: if it has died there, that is the failure.
 */
static void end_ranks_after_failure(struct worker *worker)
{
	VEC_EACH (live, &worker->live) {
		if (ending_is_failure(live->ending) || live->gpu_error) {
			worker->spoiled |= live->ranks_ended >= worker_ranks(worker);
			if (worker->stop_at == 0)
				worker->stop_at =
					clock_now() + worker->session->options->config->grace;
			return;
		}
		if (live->ranks_ended < MAX(worker->ranks_seen, worker->target->launcher.ranks))
			return;
	}
}

static void on_end(struct worker *worker, const struct event *event)
{
	struct live_test *live = live_test_of(worker, event);
	bool complete;

	if (!live)
		return;
	take_result(worker, live, event);
	complete = live->ranks_ended >= worker_ranks(worker);
	if (complete)
		live->deadline = 0;
	if (worker->target->launcher.words.len) {
		end_ranks_after_failure(worker);
		if (ending_is_failure(live->ending) || live->gpu_error)
			return;
	}
	/* Then the process is about to end, and what it prints on the way is part of the story. */
	if (live->gpu_error)
		worker->spoiled = true;
	else if (complete && live->listed != worker->subject)
		worker_conclude_test(worker, (size_t)(live - worker->live.items));
	/* As in the first pass, what a wrapper prints afterwards is no part of a plain failure. */
	else if (complete && live->ending == ENDING_FAILED && worker->fenced &&
		 !worker->launch.method.tool)
		worker_cut_output(worker, live);
}

/* The plugin may still learn the result, from the suite's or from a file. */
static void on_unclear(struct worker *worker, const struct event *event)
{
	struct live_test *live = live_test_of(worker, event);

	if (!live)
		return;
	live->unclear = true;
	live->duration = clock_now() - live->started;
	buf_add(&live->report, event->text);
	if (live == VEC_LAST(&worker->live) && live->listed != worker->subject)
		separate_output(worker);
}

static void on_fault(struct worker *worker, const struct event *event)
{
	struct live_test *owner = NULL;

	if (event->rank >= 0 && (size_t)event->rank < worker->rank_tests.len)
		owner = find_live(worker, worker->rank_tests.items[event->rank]);
	if (!owner)
		worker->stray_gpu_error = event->gpu_error;
	else if (!owner->gpu_error)
		owner->gpu_error = event->gpu_error;
}

static void on_start(struct worker *worker, const struct event *event)
{
	if (!live_test_of(worker, event) || event->rank < 0 || event->rank >= MOST_RANKS)
		return;
	while (worker->rank_tests.len <= (size_t)event->rank)
		VEC_PUSH(&worker->rank_tests, UNLISTED);
	worker->rank_tests.items[event->rank] = event->test;
}

static void on_deadline(struct worker *worker, const struct event *event)
{
	if (!worker->live.len)
		return;
	VEC_LAST(&worker->live)->timeout = event->seconds;
	VEC_LAST(&worker->live)->deadline = clock_now() + event->seconds;
}

static void on_event(void *context, const struct event *event)
{
	struct worker *worker = context;

	if (event->type == EVENT_FOREIGN && !worker->foreign)
		worker->foreign = span_dup(event->text);
	if (event->type == EVENT_OUTPUT)
		capture_add(&worker->capture, event->text);
	if (worker->spoiled)
		return;
	worker->active_at = clock_now();
	worker->ranks_seen = MAX(worker->ranks_seen, MIN(event->rank, MOST_RANKS) + 1);
	switch (event->type) {
	case EVENT_HELLO:
		worker->fenced = true;
		break;
	case EVENT_START:
		on_start(worker, event);
		break;
	case EVENT_END:
		on_end(worker, event);
		break;
	case EVENT_UNCLEAR:
		on_unclear(worker, event);
		break;
	case EVENT_FAULT:
		on_fault(worker, event);
		break;
	case EVENT_ENTRY:
		entry_from_worker(worker, event);
		break;
	case EVENT_FOUND:
		opaque_found(worker, event);
		break;
	case EVENT_DEADLINE:
		on_deadline(worker, event);
		break;
	case EVENT_NOTE:
		if (worker->launch.first_pass)
			run_add_note(worker->session->run, NOTE_INFO, "%.*s",
				     SPAN_ARGS(event->text));
		break;
	case EVENT_DONE:
		worker->ranks_done++;
		break;
	case EVENT_FOREIGN:
	case EVENT_OUTPUT:
		break;
	}
}

static void on_fed(void *context, const char *type, const json_t *json)
{
	struct worker *worker = context;
	const struct target *target = worker->target;
	struct buf line = {0};

	if (strcmp(type, "refused") == 0)
		capture_add(&worker->capture, span_of(json_text_at(json, "text")));
	if (strcmp(type, "want") != 0 || target->launcher.words.len)
		return;
	worker->asked = true;
	if (worker->sent == worker->tests.len && worker_is_bulk(worker) && !worker->spoiled &&
	    !worker->job.suite->paused)
		dispatch_feed(worker);
	if (worker->sent < worker->tests.len && !worker->spoiled) {
		int listed = worker->tests.items[worker->sent++];

		protocol_run(&line, listed, target->listing.tests.items[listed].name,
			     target->occurrences[listed]);
	} else {
		protocol_command(&line, "stop");
	}
	process_send(worker->instance->process, buf_span(&line));
	buf_release(&line);
}

static void on_output(void *context, struct span bytes)
{
	capture_add(&((struct worker *)context)->capture, bytes);
}

struct instance_listener worker_listener(struct worker *worker)
{
	return (struct instance_listener){on_output, on_event, on_fed, worker};
}
