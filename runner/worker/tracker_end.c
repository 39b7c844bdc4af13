#include "worker/tracker.h"

#include "base/clock.h"
#include "model/shown.h"
#include "worker/entry_news.h"
#include "worker/interruption.h"

#include <sys/wait.h>

/* A process that is between two tests for less is not worth a word. */
#define NOTABLE_PAUSE_SECONDS 1.0

void tracker_abandon(struct tracker *tracker, const char *reason)
{
	struct attempt attempt = {.started = host_clock(tracker->target->host)};
	struct excerpt excerpt;

	if (order_counts_each(&tracker->order) || tracker->reported)
		return;
	capture_cut(&tracker->capture, &excerpt);
	attempt_set_log(&attempt, &excerpt);
	attempt.seen = tracker->cancelled && tracker->order.reports_entries ? ENDING_UNFINISHED
									    : ENDING_UNUSABLE;
	attempt.note = shown_note(span_of(reason));
	tracker_post_attempt(tracker, tracker->subject, attempt, buf_span(&excerpt.text),
			     span_of(""));
	buf_release(&excerpt.text);
}

/* The attempt of the process itself, which ended outside any test. */
static struct attempt attempt_of_death(const struct tracker *tracker)
{
	struct failure failure = {.ending = tracker->timed_out ? ENDING_TIMED_OUT : ENDING_CRASHED,
				  .wait_status = tracker->process->wait_status,
				  .gpu_error = tracker->stray_gpu_error,
				  .timeout = tracker->silent_for,
				  .output = capture_latest(&tracker->capture),
				  .truncated = tracker->capture.tail.len > 0,
				  .outside_tests = true};
	struct attempt attempt = {.seen = failure.ending,
				  .signs = failure.gpu_error ? SIGN_GPU_FAULT : 0};
	struct buf output = {0};

	failure.ending = attempt_ending(&attempt);
	/* A wrapper may note a failure, run the tests, and only then exit with it. */
	if (failure.ending == ENDING_CRASHED && WIFEXITED(failure.wait_status) &&
	    output_has_failed_step(tracker->target->host->options.stacks,
				   buf_span(&tracker->preamble))) {
		buf_add(&output, buf_span(&tracker->preamble));
		buf_putc(&output, '\n');
		buf_add(&output, failure.output);
		failure.output = buf_span(&output);
	}
	attempt.cause = target_cause(tracker->target, failure);
	buf_release(&output);
	return attempt;
}

/* With `doubtful`, one of the live tests may yet turn out to own it. */
static void post_death(struct tracker *tracker, bool doubtful)
{
	struct news entry = entry_news(tracker->target, SCOPE_PROCESS, DEATH_NAME, NULL,
				       attempt_of_death(tracker));

	attempt_take_log(&entry.attempt, &tracker->capture);
	if (doubtful)
		VEC_EACH (live, &tracker->live)
			VEC_PUSH(&entry.suspects, live->listed);
	if (tracker->unseen && tracker->order.goal == GOAL_SUITE &&
	    (tracker->timed_out || WIFSIGNALED(tracker->process->wait_status)))
		VEC_EACH (listed, &tracker->order.tests)
			if (tracker->assignments[*listed] == ASSIGNED)
				VEC_PUSH(&entry.suspects, *listed);
	tracker_post_entry(tracker, entry);
}

static void died_outside_tests(struct tracker *tracker)
{
	if (tracker->order.reports_entries)
		post_death(tracker, false);
	/* Dying before the entry could recur is not the same as the entry having gone. */
	else if (tracker->order.goal == GOAL_ENTRY && !tracker->recurred)
		tracker->recurred = attempt_of_death(tracker).cause;
}

static void conclude_entry_rerun(struct tracker *tracker, bool died_in_a_test)
{
	struct attempt attempt = {.seen = tracker->recurred ? ENDING_FAILED : ENDING_PASSED,
				  .started =
					  tracker->launched - tracker->target->host->options.began,
				  .duration = clock_now() - tracker->launched,
				  .cause = tracker->recurred};

	if (tracker->order.goal != GOAL_ENTRY || (died_in_a_test && !tracker->recurred))
		return;
	if (tracker->recurred && tracker->timed_out)
		attempt.seen = ENDING_TIMED_OUT;
	tracker->recurred = NULL;
	attempt_take_log(&attempt, &tracker->capture);
	tracker_post_attempt(tracker, UNLISTED, attempt,
			     span_of(attempt.cause ? attempt.cause->message : ""), span_of(""));
}

/* Has the test run again, in a process of its own. */
static void post_unclear(struct tracker *tracker, size_t live_at, const char *reason)
{
	struct attempt attempt = {.started = host_clock(tracker->target->host),
				  .note = xstrdup(reason)};

	VEC_PUSH(&tracker->news,
		 (struct news){NEWS_ATTEMPT_ENDED, .test = tracker->live.items[live_at].listed,
			       .attempt = attempt, .doubt = DOUBT_UNCLEAR});
	tracker_forget_test(tracker, live_at);
}

static bool has_result(const struct tracker *tracker, const struct live_test *live)
{
	return ending_is_failure(live->ending) || live->gpu_error ||
	       live->ranks_ended >= tracker_ranks(tracker);
}

/* A rank that has run ahead fails for want of one that died in an earlier test. */
static bool may_follow_from_death(const struct tracker *tracker, size_t live_at)
{
	const struct live_test *live = &tracker->live.items[live_at];

	return live_at > 0 && tracker->target->tests.launched &&
	       tracker->order.goal == GOAL_SUITE && !tracker->process->stopped &&
	       !live->gpu_error && live->ending == ENDING_FAILED;
}

/* Tests that have a result get it; gives whether one of them is why the process ended. */
static bool conclude_finished_tests(struct tracker *tracker)
{
	bool explained = tracker->explained;

	for (size_t at = 0; at < tracker->live.len;) {
		struct live_test *live = &tracker->live.items[at];
		bool ends_process = live->gpu_error || live->ending == ENDING_TIMED_OUT ||
				    (ending_is_failure(live->ending) && tracker->stop_at > 0);

		/* Once a rank has failed, the tests after it fail for want of that rank. */
		if (!has_result(tracker, live) || may_follow_from_death(tracker, at) ||
		    (explained && tracker->target->tests.launched)) {
			at++;
			continue;
		}
		if (!live->ranks_ended && !ending_is_failure(live->ending)) {
			live->ending = ENDING_CRASHED;
			live->duration = clock_now() - live->started;
		}
		explained |= ends_process;
		tracker_conclude_test(tracker, at);
	}
	return explained;
}

static void blame_last_test(struct tracker *tracker)
{
	struct live_test *live = VEC_LAST(&tracker->live);

	live->ending = ENDING_CRASHED;
	live->duration = clock_now() - live->started;
	if (tracker->process->lost_parent)
		capture_add(
			&tracker->capture,
			span_of("\nculprit: its parent process was killed, and took it along\n"));
	tracker_conclude_test(tracker, tracker->live.len - 1);
}

static void settle_unclear_tests(struct tracker *tracker)
{
	for (size_t at = tracker->live.len; at-- > 0;) {
		struct live_test *live = &tracker->live.items[at];

		if (!live->unclear || live->gpu_error)
			continue;
		if (order_counts_each(&tracker->order))
			post_unclear(tracker, at, "its process ended before its result was clear");
		else
			live->ending = ENDING_FAILED;
	}
}

static void run_live_tests_alone(struct tracker *tracker, const char *reason)
{
	while (order_counts_each(&tracker->order) && tracker->live.len)
		post_unclear(tracker, 0, reason);
}

/* For a process that died with tests under way, and none of them known to be the reason. */
static void blame_live_tests(struct tracker *tracker)
{
	bool launched = tracker->target->tests.launched;

	if (tracker->order.goal == GOAL_SUITE && tracker->process->lost_parent) {
		run_live_tests_alone(tracker, "its parent process was killed");
	} else if (tracker->order.goal == GOAL_SUITE && launched && tracker->live.len > 1) {
		post_death(tracker, true);
		run_live_tests_alone(tracker, "the ranks were in different tests when one died");
	} else {
		blame_last_test(tracker);
		run_live_tests_alone(tracker, "its process ended before its result was clear");
	}
}

/* Such as a leak report: it exits with the same status as a failed test, which may be excused. */
static bool sanitizer_spoke_last(const struct tracker *tracker)
{
	return output_has_sanitizer_finding(tracker->target->host->options.stacks,
					    capture_latest(&tracker->capture));
}

static bool wrapper_failed(const struct tracker *tracker)
{
	struct stacks *stacks = tracker->target->host->options.stacks;

	return output_has_failed_step(stacks, buf_span(&tracker->preamble)) ||
	       output_has_failed_step(stacks, capture_latest(&tracker->capture));
}

static bool ended_normally(const struct tracker *tracker, int wait_status)
{
	if (tracker->stray_gpu_error || tracker->timed_out ||
	    (wait_status != 0 && (sanitizer_spoke_last(tracker) || wrapper_failed(tracker))))
		return false;
	/* A plugin says `done` knowing the exit status. */
	if (!tracker->target->spec->framework->fed)
		return tracker->ranks_done > 0;
	/* An agent says it first, each rank for itself, and then exits with 0. */
	return tracker->ranks_done >= tracker_ranks(tracker) && wait_status == 0;
}

bool tracker_status_is_sanitizers(const struct tracker *tracker)
{
	int status = tracker->process->wait_status;

	return tracker->sanitized && WIFEXITED(status) &&
	       WEXITSTATUS(status) == SANITIZER_EXIT_STATUS;
}

/* Of ranks that are in different tests, those in the earliest hold up the others. */
static struct live_test *running_test(const struct tracker *tracker)
{
	VEC_EACH (live, &tracker->live)
		if (!has_result(tracker, live) && !live->unclear)
			return live;
	return NULL;
}

static void post_unfinished(struct tracker *tracker, struct live_test *live, const char *place)
{
	char *note = xasprintf("the run was stopped while it ran%s%s", place ? ", " : "",
			       place ? place : "");
	struct attempt attempt = {.seen = ENDING_UNFINISHED,
				  .started = live->started - tracker->target->host->options.began,
				  .duration = tracker->interrupted_at - live->started,
				  .note = shown_note(span_of(note))};

	attempt_take_log(&attempt, &tracker->capture);
	tracker_post_attempt(tracker, live->listed, attempt, span_of(""), span_of(""));
	free(note);
}

static char *describe_outside_tests(const struct tracker *tracker)
{
	const char *suite = tracker->target->spec->config->name;

	if (!tracker->started)
		return xasprintf("a process of %s had not reached its first test", suite);
	return xasprintf("a process of %s was still %s", suite,
			 tracker_tests_are_over(tracker) ? "exiting" : "between two tests");
}

static void account_for_interruption(struct tracker *tracker)
{
	const struct target *target = tracker->target;
	struct live_test *live = running_test(tracker);
	double seconds = tracker->interrupted_at - (live ? live->started : tracker->active_at);
	bool counts = tracker->order.first_pass || tracker->order.reports_entries;
	char *stack = interruption_place(target, capture_latest(&tracker->capture));
	const char *place = stack ? stack : tracker->awaited_program;

	if (live) {
		char *name = shown_name(target->tests.listing.tests.items[live->listed].name);

		interruption_add(target->host,
				 xasprintf("%s`%s`%s was still running",
					   counts ? "" : "a rerun of ", name,
					   target->tree == TREE_TRUNK ? " on trunk" : ""),
				 seconds, place, counts);
		free(name);
	} else if (counts &&
		   (seconds >= NOTABLE_PAUSE_SECONDS || tracker_tests_are_over(tracker))) {
		interruption_add(target->host, describe_outside_tests(tracker), seconds, place,
				 true);
	}
	if (live && tracker->order.goal == GOAL_SUITE)
		post_unfinished(tracker, live, place);
	free(stack);
}

void tracker_finish(struct tracker *tracker)
{
	bool explained;

	if (tracker->interrupted_at > 0)
		account_for_interruption(tracker);
	settle_unclear_tests(tracker);
	explained = conclude_finished_tests(tracker) || tracker->cancelled;
	if (!explained && tracker->live.len) {
		blame_live_tests(tracker);
		explained = true;
	}
	explained |= tracker->process->lost_parent ||
		     (tracker_status_is_sanitizers(tracker) && !sanitizer_spoke_last(tracker));
	if (!explained && !ended_normally(tracker, tracker->process->wait_status))
		died_outside_tests(tracker);
	conclude_entry_rerun(tracker, explained);
	tracker_abandon(tracker, tracker->cancelled ? "it was stopped before it ended"
						    : "its process ended before the test began");
}

/* One that asked for a test and got none is not at fault. */
bool tracker_was_barren(const struct tracker *tracker)
{
	return !tracker->started && !tracker->has_suspects &&
	       !(tracker->asked && !tracker->order.tests.len && tracker->ranks_done);
}
