#include "worker/tracker.h"

#include "base/clock.h"
#include "model/shown.h"
#include "worker/entry_news.h"

#include <sys/wait.h>

/* With these a shell says that a program timed out, could not be run or was killed. */
enum {
	FIRST_SHELL_STATUS = 124,
	LAST_SHELL_STATUS = 128 + 64
};

static struct stacks *stacks_of(const struct tracker *tracker)
{
	return tracker->target->host->options.stacks;
}

static bool had_rejected_switch(struct tracker *tracker, struct span output, struct span report)
{
	struct host *host = tracker->target->host;
	char *dropped = stacks_drop_rejected(stacks_of(tracker), report);

	if (!dropped)
		dropped = stacks_drop_rejected(stacks_of(tracker), output);
	if (dropped) {
		host_post_note(host, NOTE_INFO,
			       xasprintf("reruns went on without %s, which this version rejects",
					 dropped));
		host->rejected_switches++;
	}
	free(dropped);
	/* A process that started before another's drop may have failed for the same reason. */
	return tracker->rejected_switches != host->rejected_switches;
}

void tracker_post_attempt(struct tracker *tracker, int listed, struct attempt attempt,
			  struct span output, struct span report)
{
	struct news news = {NEWS_ATTEMPT_ENDED, .test = listed, .attempt = attempt};
	enum ending ending = attempt_ending(&attempt);

	if (ending == ENDING_SKIPPED ? skipped_for_memory(stacks_of(tracker), report)
				     : attempt.cause && attempt.cause->kind == KIND_GPU_OOM)
		news.doubt = DOUBT_GPU_MEMORY;
	else if (tracker->order.switched && ending != ENDING_PASSED &&
		 had_rejected_switch(tracker, output, report))
		news.doubt = DOUBT_REJECTED_SWITCH;
	tracker->reported = true;
	VEC_PUSH(&tracker->news, news);
}

/* The tests that it has started, and the next. */
void tracker_post_entry(struct tracker *tracker, struct news entry)
{
	const struct intvec *tests = &tracker->order.tests;

	while (entry.scope == SCOPE_PROCESS && entry.reached < tests->len &&
	       tracker->assignments[tests->items[entry.reached++]] != ASSIGNED)
		;
	tracker->has_suspects |= entry.suspects.len > 0;
	VEC_PUSH(&tracker->news, entry);
}

void tracker_post_inner(struct tracker *tracker, const struct event *event)
{
	struct inner_summary *inner = &tracker->inner;
	struct attempt attempt = {.seen = event->ending,
				  .started = host_clock(tracker->target->host),
				  .duration = event->seconds};

	strvec_push_owned(&inner->names, shown_name(event->name));
	inner_tests_add(&inner->tests, *VEC_LAST(&inner->names), event->ending, event->text,
			event->output);
	inner->any_ran |= event->ending != ENDING_SKIPPED;
	if (ending_is_failure(event->ending)) {
		attempt.cause = target_cause(tracker->target,
					     (struct failure){.ending = event->ending,
							      .gpu_error = event->gpu_error,
							      .report = event->text});
		/* Its suite returned 0, so it cannot be why the script fails. */
		inner->any_failed |= strmap_get(&inner->excused, *VEC_LAST(&inner->names)) < 0;
		inner->any_severe |= cause_is_severe(attempt.cause);
	} else {
		attempt.note = shown_note(event->text);
	}
	VEC_PUSH(&tracker->news,
		 (struct news){NEWS_INNER_TEST, .test = event->test, .attempt = attempt,
			       .name = xstrdup(*VEC_LAST(&inner->names)),
			       .file = target_file_name(tracker->target, event->file)});
}

void tracker_note_suite(struct tracker *tracker, const struct order *answer, struct span summary)
{
	struct inner_summary *inner = &tracker->inner;
	bool failed = answer->answer == ANSWER_FAILED;

	strvec_push(&inner->names, answer->suite->config->name);
	inner_tests_add(&inner->tests, *VEC_LAST(&inner->names),
			failed ? ENDING_FAILED : ENDING_PASSED, summary, summary);
	/* A driver prints the failures that it is told of, and a script may show a result file. */
	for (size_t at = 0; at < answer->totals.failed; at++) {
		inner_tests_add(&inner->tests, *VEC_LAST(&inner->names), ENDING_FAILED,
				span_of(answer->results[at].text), span_of(""));
		inner->any_severe |= failed && answer->results[at].ending != ENDING_FAILED;
	}
	for (size_t at = 0; !failed && at < answer->totals.failed; at++) {
		strvec_push(&inner->names, answer->results[at].name);
		strmap_set(&inner->excused, *VEC_LAST(&inner->names), 0);
	}
	inner->any_ran = inner->any_suite = true;
	inner->any_failed |= failed;
}

void tracker_forget_test(struct tracker *tracker, size_t live_at)
{
	struct live_test *live = &tracker->live.items[live_at];

	tracker->assignments[live->listed] = ACCOUNTED;
	buf_release(&live->report);
	buf_release(&live->excerpt.text);
	tracker->live.len--;
	memmove(live, live + 1, (tracker->live.len - live_at) * sizeof(*live));
}

static unsigned signs_of(struct tracker *tracker, const struct live_test *live)
{
	unsigned signs = 0;

	if (live->ending == ENDING_TIMED_OUT && live->limit_is_ours && tracker->timed_out)
		signs |= SIGN_CUT_SHORT;
	if (live->ending == ENDING_SKIPPED &&
	    skipped_for_dependency(stacks_of(tracker), buf_span(&live->report)))
		signs |= SIGN_LACKS_PREREQUISITE;
	if (live->gpu_error)
		signs |= SIGN_GPU_FAULT;
	if (live->gpu_error && listed_rule(&tracker->target->tests, live->listed).poisons_context)
		signs |= SIGN_FAULT_EXPECTED;
	if (tool_is_sanitizer(tracker->order.conditions.method.tool) &&
	    output_has_sanitizer_finding(stacks_of(tracker), buf_span(&live->excerpt.text))) {
		signs |= SIGN_SANITIZER_ERROR;
		tracker->sanitized = true;
	}
	return signs;
}

bool tracker_is_whole_program(const struct tracker *tracker, const struct live_test *live)
{
	const struct target *target = tracker->target;

	return target->spec->opaque || target->tests.listing.tests.items[live->listed].is_opaque;
}

static struct failure failure_of(const struct tracker *tracker, const struct live_test *live,
				 const struct attempt *attempt)
{
	const struct target *target = tracker->target;
	const struct process *process = tracker->process;
	const struct listed_test *test = &target->tests.listing.tests.items[live->listed];
	bool opaque = tracker_is_whole_program(tracker, live);
	/* A test that merely failed has the same cause whether or not its process ended with it. */
	bool ended_it =
		process->ended && !process->stopped && (opaque || live->ending == ENDING_CRASHED);

	return (struct failure){.ending = attempt_ending(attempt),
				.wait_status = live->in_child ? live->wait_status
					       : ended_it     ? process->wait_status
							      : 0,
				.gpu_error =
					attempt->signs & SIGN_FAULT_EXPECTED ? 0 : live->gpu_error,
				.timeout = live->timeout,
				.report = buf_span(&live->report),
				.output = buf_span(&live->excerpt.text),
				.truncated = live->excerpt.truncated,
				.opaque = opaque,
				.left_steps_out = live->left_steps_out,
				.started_suites = tracker->inner.any_suite,
				.is_run_without_excused = !target->spec->opaque,
				.root = target->setup.root,
				.cwd = target->command.cwd,
				.revision = target->host->options.revision,
				.test_file = test->file,
				.test_line = test->line};
}

/* Not when the command shows a worse failure than any inside, which their excuses must not cover.
 */
static bool failures_inside_account_for(const struct tracker *tracker,
					const struct attempt *attempt)
{
	int status = WEXITSTATUS(tracker->process->wait_status);

	return attempt_ending(attempt) == ENDING_FAILED && tracker->inner.any_failed &&
	       tracker->order.counts_inner &&
	       (status < FIRST_SHELL_STATUS || status > LAST_SHELL_STATUS) &&
	       (tracker->inner.any_severe || !cause_is_severe(attempt->cause));
}

/* The command's own result, beside those of the tests inside it. */
static void weigh_inner_tests(const struct tracker *tracker, struct attempt *attempt,
			      const struct failure *failure)
{
	const struct target *target = tracker->target;

	if (failures_inside_account_for(tracker, attempt)) {
		cause_free(attempt->cause);
		attempt->cause = failure_beside(stacks_of(tracker), failure, &tracker->inner.tests);
		if (!attempt->cause && failure->truncated && tracker->order.first_pass)
			host_post_note(
				target->host, NOTE_DISTRUST,
				xasprintf(
					"%s: the middle of its output was dropped, so a step that "
					"failed there beside its tests would not be seen",
					target->spec->config->name));
		attempt->signs |= attempt->cause ? 0 : SIGN_FAILED_INSIDE;
		string_replace(
			&attempt->note,
			xstrdup(attempt->cause
					? "no test inside it accounts for this failure"
					: "the failures inside it account for its exit status"));
	} else if (attempt_ending(attempt) == ENDING_FAILED && tracker->inner.excused.len) {
		/* As on a trunk where those suites failed it, what they printed is left out. */
		struct cause *own =
			failure_beside(stacks_of(tracker), failure, &tracker->inner.tests);

		cause_free(own ? attempt->cause : NULL);
		attempt->cause = own ? own : attempt->cause;
	} else if (attempt_ending(attempt) == ENDING_PASSED && !tracker->inner.any_ran &&
		   target->spec->opaque) {
		attempt->signs |= SIGN_SKIPPED_INSIDE;
		string_replace(&attempt->note, xstrdup("every test inside it was skipped"));
	}
}

/* GoogleTest's own main adds nothing to the status. It prints its path, which a copy lacks. */
static bool has_plain_main(const struct tracker *tracker)
{
	const struct target *target = tracker->target;

	return span_find(buf_span(&tracker->preamble), "googletest/src/gtest_main.cc\n") &&
	       target->spec->framework->recognises &&
	       target->spec->framework->recognises(target->setup.command);
}

static bool hides_status(const struct tracker *tracker, const struct live_test *live,
			 const struct attempt *attempt)
{
	const struct suite_spec *spec = tracker->target->spec;

	if (attempt->signs & SIGN_FAILED_INSIDE)
		return live->by_step || !spec->opaque;
	return tracker->order.first_pass && attempt->cause && spec->framework->in_own_main &&
	       !has_plain_main(tracker);
}

/* A failure's account is logged after its output, unless the framework printed it already. */
void tracker_cut_output(struct tracker *tracker, struct live_test *live)
{
	struct buf *printed = &tracker->capture.head;
	struct span report = span_trim(buf_span(&live->report));
	size_t own_length;

	/* What the process printed as it died is not a test's that was merely skipped for it. */
	if (live->cut || (live->in_hindsight && !ending_is_failure(live->ending)))
		return;
	own_length = printed->len;
	if (ending_is_failure(live->ending) && report.len && !tracker->capture.tail.len &&
	    !(printed->len && memmem(printed->data, printed->len, report.data, report.len))) {
		capture_add(&tracker->capture, span_of(printed->len ? "\n" : ""));
		capture_add(&tracker->capture, buf_span(&live->report));
		capture_cut(&tracker->capture, &live->excerpt);
		buf_truncate(&live->excerpt.text, own_length);
	} else {
		capture_cut(&tracker->capture, &live->excerpt);
	}
	live->cut = true;
}

static struct attempt attempt_of(struct tracker *tracker, const struct live_test *live)
{
	struct attempt attempt = {.seen = live->ending,
				  .signs = signs_of(tracker, live),
				  .started = live->started - tracker->target->host->options.began,
				  .duration = live->duration};
	struct failure failure = failure_of(tracker, live, &attempt);

	attempt_set_log(&attempt, &live->excerpt);
	if (ending_is_failure(failure.ending))
		attempt.cause = failure_cause(stacks_of(tracker), &failure);
	else if (attempt.signs & SIGN_CUT_SHORT)
		attempt.note =
			xasprintf("it was stopped after %.0f s, far longer than it had taken",
				  live->duration);
	else
		attempt.note = shown_note(failure.report);
	if (failure.ending == ENDING_GPU_FAULT && !ending_is_failure(attempt.seen))
		attempt.note = xstrdup("passed natively");
	if (live->forgiven)
		attempt_forgive(&attempt);
	if (attempt.cause && !attempt.cause->rank && live->failed_rank)
		attempt.cause->rank = xasprintf("%d", live->failed_rank - 1);
	if (tracker->inner.names.len && tracker->order.goal != GOAL_INNER)
		weigh_inner_tests(tracker, &attempt, &failure);
	if (hides_status(tracker, live, &attempt))
		attempt.signs |= SIGN_HIDES_STATUS;
	return attempt;
}

void tracker_conclude_test(struct tracker *tracker, size_t live_at)
{
	struct live_test *live = &tracker->live.items[live_at];

	tracker_cut_output(tracker, live);
	if (order_counts_each(&tracker->order) || live->listed == tracker->subject) {
		struct attempt attempt = attempt_of(tracker, live);

		/* With no fence to end the process, every later test would fail for this one's
		 * fault. */
		if (attempt.cause && attempt.cause->sticky && !tracker->fenced) {
			tracker->spoiled = tracker->explained = true;
			tracker->stop_at = clock_now();
		}
		tracker_post_attempt(tracker, live->listed, attempt, buf_span(&live->excerpt.text),
				     buf_span(&live->report));
	}
	tracker_forget_test(tracker, live_at);
}
