#include "session/worker.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/failure.h"
#include "session/opaque.h"
#include "session/record.h"
#include "session/target.h"

enum {
	LONGEST_NOTE = 500
};

struct attempt worker_attempt(const struct worker *worker, int test)
{
	const struct session *session = worker->session;
	const struct devices *devices = monitor_devices(session->monitor);
	struct attempt attempt = job_attempt(&worker->job, test);
	struct buf gpus = {0};

	attempt.process = worker->number;
	attempt.conditions.start = worker->forked ? START_COLLECTED : START_COLD;
	attempt.unfenced = !worker->fenced;
	attempt.gpu_memory_mib = worker->peak_mib;
	VEC_EACH (gpu, &worker->launch.gpus)
		buf_printf(&gpus, "%s%s", gpus.len ? "," : "", devices->gpus.items[*gpu].id);
	if (gpus.data)
		attempt_details(&attempt)->gpu = gpus.data;
	return attempt;
}

void worker_history(const struct worker *worker, size_t most, struct intvec *tests)
{
	const int *given = worker->tests.items, *test_of = worker->job.suite->test_of;
	size_t end = 0;

	while (end < worker->tests.len && worker->assignments[given[end++]] != ASSIGNED)
		;
	for (size_t at = end - MIN(end, most); at < end; at++)
		if (test_of[given[at]] >= 0)
			VEC_PUSH(tests, test_of[given[at]]);
}

void worker_forget_test(struct worker *worker, size_t live_at)
{
	struct live_test *live = &worker->live.items[live_at];

	worker->assignments[live->listed] = ACCOUNTED;
	worker->ended++;
	if (worker_is_bulk(worker))
		queue_set(&worker->job.suite->queue, live->listed, QUEUE_FINISHED);
	buf_release(&live->report);
	buf_release(&live->excerpt.text);
	worker->live.len--;
	memmove(live, live + 1, (worker->live.len - live_at) * sizeof(*live));
}

char *note_text(struct span text)
{
	struct buf note = {0};

	if (!text.len)
		return NULL;
	text_clean(&note, span_trim(utf8_head(text, 16 * LONGEST_NOTE)));
	secrets_redact(&note);
	buf_truncate(&note, utf8_head(buf_span(&note), LONGEST_NOTE).len);
	return buf_detach(&note);
}

static bool sanitizer_objects(const struct worker *worker, const struct live_test *live)
{
	return tool_is_sanitizer(worker->launch.method.tool) &&
	       output_has_sanitizer_finding(worker->session->stacks, buf_span(&live->excerpt.text));
}

static void decide_ending(struct worker *worker, struct live_test *live, struct attempt *attempt)
{
	bool on_purpose =
		live->gpu_error && target_rule(worker->target, live->listed).poisons_context;
	bool sanitized = sanitizer_objects(worker, live);

	attempt->ending = live->ending;
	if (on_purpose) {
		live->gpu_error = 0;
	} else if (live->gpu_error) {
		if (!ending_is_failure(live->ending))
			attempt->note = xstrdup("passed natively");
		attempt->ending = ENDING_GPU_FAULT;
	} else if (!ending_is_failure(live->ending) && sanitized) {
		attempt->ending = ENDING_FAILED;
	}
	worker->sanitized |= sanitized;
	if (worker->foreign) {
		attempt->ending = ENDING_UNUSABLE;
		string_replace(&attempt->note,
			       xasprintf("trunk would use the change's own %s", worker->foreign));
		run_add_note(worker->session->run, NOTE_WARNING, "%s", attempt->note);
	}
	if (!ending_is_failure(attempt->ending) && !attempt->note)
		attempt->note = note_text(buf_span(&live->report));
}

static struct failure failure_of(const struct worker *worker, const struct live_test *live,
				 enum ending ending)
{
	const struct process *process = worker->instance->process;
	bool opaque = suite_is_opaque(worker->job.suite) ||
		      worker->target->listing.tests.items[live->listed].is_opaque;
	/* A test that merely failed has the same cause whether or not its process ended with it. */
	bool ended_it =
		process->ended && !process->stopped && (opaque || live->ending == ENDING_CRASHED);

	return (struct failure){.ending = ending,
				.wait_status = ended_it ? process->wait_status : 0,
				.gpu_error = live->gpu_error,
				.timeout = live->timeout,
				.report = buf_span(&live->report),
				.output = buf_span(&live->excerpt.text),
				.truncated = live->excerpt.truncated,
				.opaque = opaque,
				.root = target_root(worker->target),
				.cwd = worker->target->command.cwd};
}

/* A failure's account is logged after its output, unless the framework printed it already. */
void worker_cut_output(struct worker *worker, struct live_test *live)
{
	struct buf *printed = &worker->capture.head;
	struct span report = span_trim(buf_span(&live->report));
	size_t own_length;

	/* What the process printed as it died is not a test's that was merely skipped for it. */
	if (live->cut || (live->in_hindsight && !ending_is_failure(live->ending)))
		return;
	own_length = printed->len;
	if (ending_is_failure(live->ending) && report.len && !worker->capture.tail.len &&
	    !(printed->len && memmem(printed->data, printed->len, report.data, report.len))) {
		capture_add(&worker->capture, span_of(printed->len ? "\n" : ""));
		capture_add(&worker->capture, buf_span(&live->report));
		capture_cut(&worker->capture, &live->excerpt);
		buf_truncate(&live->excerpt.text, own_length);
	} else {
		capture_cut(&worker->capture, &live->excerpt);
	}
	live->cut = true;
}

static void note_pace(struct worker *worker, const struct live_test *live)
{
	struct pace *pace = &worker->job.suite->pace;
	struct process *process = worker->instance->process;
	int seen = monitor_take_peak_mib(worker->session->monitor, process->pid);

	worker->peak_mib = MAX(worker->peak_mib, seen);
	worker->reserved_mib = MAX(worker->reserved_mib, seen);
	if (!worker_is_bulk(worker))
		return;
	pace->gpu_memory_mib = MAX(pace->gpu_memory_mib, seen);
	pace_note_test(pace, live->duration, live->started - worker->first_started);
}

void worker_conclude_test(struct worker *worker, size_t live_at)
{
	struct live_test *live = &worker->live.items[live_at];
	bool bulk = worker_is_bulk(worker);
	struct attempt attempt;
	struct failure failure;

	worker_cut_output(worker, live);
	if (!bulk && live->listed != worker->subject) {
		worker_forget_test(worker, live_at);
		return;
	}
	note_pace(worker, live);
	attempt = worker_attempt(worker, bulk ? worker->job.suite->test_of[live->listed]
					      : worker->job.request.test);
	attempt.started = live->started - worker->session->began;
	attempt.duration = live->duration;
	attempt_set_log(&attempt, &live->excerpt);
	decide_ending(worker, live, &attempt);
	failure = failure_of(worker, live, attempt.ending);
	if (ending_is_failure(attempt.ending))
		attempt.cause = failure_cause(worker->session->stacks, &failure);
	if (attempt.cause && !attempt.cause->rank && live->failed_rank)
		attempt.cause->rank = xasprintf("%d", live->failed_rank - 1);
	opaque_settle(worker, &attempt, &failure);
	/* With no fence to end the process, every later test would fail for this one's fault. */
	if (attempt.cause && attempt.cause->sticky && !worker->fenced) {
		worker->spoiled = worker->explained = true;
		worker->stop_at = clock_now();
	}
	record_attempt(worker, attempt, buf_span(&live->excerpt.text), buf_span(&live->report));
	worker_forget_test(worker, live_at);
}
