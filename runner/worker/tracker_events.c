#include "worker/tracker.h"

#include "base/clock.h"
#include "base/text.h"
#include "worker/entry_news.h"

enum {
	LONGEST_REPORT = 4 << 20,
	LONGEST_PREAMBLE = 1 << 20,
	MOST_RANKS = 1 << 16
};

static struct live_test *find_live(struct tracker *tracker, int listed)
{
	VEC_EACH (live, &tracker->live)
		if (live->listed == listed)
			return live;
	return NULL;
}

static void separate_output(struct tracker *tracker)
{
	struct live_test *newest = tracker->live.len ? VEC_LAST(&tracker->live) : NULL;

	/* Ranks run ahead of each other, so their output goes to the test that ends next. */
	if (tracker->target->tests.launched)
		return;
	capture_cut(&tracker->capture, newest && !newest->cut ? &newest->excerpt : NULL);
	if (newest)
		newest->cut = true;
}

/* When its agent sent what is being heard, if that clock agrees with ours. */
static double time_of_event(const struct tracker *tracker)
{
	double sent = tracker->process->deframer.sent, now = clock_now();

	return sent >= tracker->launched && sent <= now ? MAX(sent, tracker->last_start) : now;
}

static struct live_test *begin_test(struct tracker *tracker, int listed)
{
	struct live_test live = {.listed = listed, .started = time_of_event(tracker)};

	tracker->last_start = live.started;
	live.in_hindsight = tracker->process->ended;
	if (!tracker->started && !tracker->target->spec->framework->fed)
		buf_add(&tracker->preamble,
			utf8_tail(capture_latest(&tracker->capture), LONGEST_PREAMBLE));
	if (!live.in_hindsight || tracker->live.len)
		separate_output(tracker);
	live.timeout = listed_timeout(&tracker->target->tests, listed);
	if (listed == tracker->subject ||
	    (tracker->order.goal == GOAL_EACH &&
	     (live.timeout <= 0 || tracker->order.timeout < live.timeout))) {
		live.timeout = tracker->order.timeout;
		live.limit_is_ours = tracker->order.limit_is_ours;
	}
	live.deadline = live.timeout > 0 ? clock_now() + live.timeout : 0;
	VEC_PUSH(&tracker->live, live);
	tracker->assignments[listed] = STARTED;
	tracker->started++;
	VEC_PUSH(&tracker->news,
		 (struct news){NEWS_TEST_STARTED,
			       .at = live.started - tracker->target->host->options.began,
			       .test = listed, .process = tracker->order.process,
			       .startup = live.started - tracker->launched});
	return VEC_LAST(&tracker->live);
}

/* NULL for a test that was not given to this process, or is over. */
static struct live_test *live_test_of(struct tracker *tracker, const struct event *event)
{
	if (event->test < 0 || (size_t)event->test >= tracker->target->tests.listing.tests.len)
		return NULL;
	if (tracker->assignments[event->test] == ASSIGNED)
		return begin_test(tracker, event->test);
	return find_live(tracker, event->test);
}

static int severity(enum ending ending)
{
	static const int ranks[ENDING_UNUSABLE + 1] = {
		[ENDING_SKIPPED] = 1,   [ENDING_PASSED] = 2,   [ENDING_ABSENT] = 3,
		[ENDING_UNUSABLE] = 3,  [ENDING_FAILED] = 4,   [ENDING_CRASHED] = 5,
		[ENDING_TIMED_OUT] = 6, [ENDING_GPU_FAULT] = 7};

	return ranks[ending];
}

static void take_result(struct tracker *tracker, struct live_test *live, const struct event *event)
{
	bool launched = tracker->target->tests.launched;

	live->ranks_ended++;
	if (event->seconds > 0 || !live->unclear)
		live->duration = MAX(live->duration,
				     event->seconds > 0 ? event->seconds
							: time_of_event(tracker) - live->started);
	live->unclear = false;
	live->forgiven &= event->forgiven || !ending_is_failure(event->ending);
	/* The first rank to fail is the likeliest cause; the others were waiting for it. */
	if (severity(event->ending) <= severity(live->ending))
		return;
	live->ending = event->ending;
	live->forgiven = event->forgiven;
	live->by_step = event->by_step;
	live->left_steps_out = event->left_steps_out;
	if (event->ending == ENDING_TIMED_OUT)
		live->timeout = event->limit;
	live->in_child = event->in_child;
	live->wait_status = event->wait_status;
	/* Output that the framework held back may have come only now. */
	if (live->cut && !live->excerpt.text.len && ending_is_failure(event->ending)) {
		buf_release(&live->excerpt.text);
		live->cut = false;
	}
	buf_truncate(&live->report, 0);
	buf_append(&live->report, event->text.data, MIN(event->text.len, LONGEST_REPORT));
	if (launched && ending_is_failure(event->ending))
		live->failed_rank = event->rank + 1;
}

/*
 * The other ranks may wait for the one that failed for ever, so all of them start again. But not
 * while one is still in an earlier test: if it has died there, that is the failure.
 */
static void end_ranks_after_failure(struct tracker *tracker)
{
	VEC_EACH (live, &tracker->live) {
		if (ending_is_failure(live->ending) || live->gpu_error) {
			tracker->spoiled |= live->ranks_ended >= tracker_ranks(tracker);
			if (tracker->stop_at == 0)
				tracker->stop_at =
					clock_now() + tracker->target->host->options.grace;
			return;
		}
		if (live->ranks_ended < MAX(tracker->ranks_seen, tracker->target->launcher.ranks))
			return;
	}
}

static void on_end(struct tracker *tracker, const struct event *event)
{
	struct live_test *live = live_test_of(tracker, event);
	bool complete;

	if (!live)
		return;
	take_result(tracker, live, event);
	complete = live->ranks_ended >= tracker_ranks(tracker);
	if (complete)
		live->deadline = 0;
	if (tracker->target->tests.launched) {
		end_ranks_after_failure(tracker);
		if (ending_is_failure(live->ending) || live->gpu_error)
			return;
	}
	/* Then the process is about to end, and what it prints on the way is part of the story. */
	if (live->gpu_error)
		tracker->spoiled = true;
	else if (complete && live->listed != tracker->subject)
		tracker_conclude_test(tracker, (size_t)(live - tracker->live.items));
	/* As in the first pass, what a wrapper prints afterwards is no part of a plain failure. */
	else if (complete && live->ending == ENDING_FAILED && tracker->fenced &&
		 !tracker->order.conditions.method.tool)
		tracker_cut_output(tracker, live);
}

/* The plugin may still learn the result, from the suite's or from a file. */
static void on_unclear(struct tracker *tracker, const struct event *event)
{
	struct live_test *live = live_test_of(tracker, event);

	if (!live)
		return;
	live->unclear = true;
	live->duration = clock_now() - live->started;
	buf_add(&live->report, event->text);
	if (live == VEC_LAST(&tracker->live) && live->listed != tracker->subject)
		separate_output(tracker);
}

static void on_fault(struct tracker *tracker, const struct event *event)
{
	struct live_test *owner = NULL;

	if (event->rank >= 0 && (size_t)event->rank < tracker->rank_tests.len)
		owner = find_live(tracker, tracker->rank_tests.items[event->rank]);
	if (!owner)
		tracker->stray_gpu_error = event->gpu_error;
	else if (!owner->gpu_error)
		owner->gpu_error = event->gpu_error;
}

static void on_start(struct tracker *tracker, const struct event *event)
{
	if (!live_test_of(tracker, event) || event->rank < 0 || event->rank >= MOST_RANKS)
		return;
	while (tracker->rank_tests.len <= (size_t)event->rank)
		VEC_PUSH(&tracker->rank_tests, UNLISTED);
	tracker->rank_tests.items[event->rank] = event->test;
}

static void on_deadline(struct tracker *tracker, const struct event *event)
{
	if (!tracker->live.len)
		return;
	VEC_LAST(&tracker->live)->limit_is_ours = false;
	VEC_LAST(&tracker->live)->timeout = event->seconds;
	VEC_LAST(&tracker->live)->deadline = clock_now() + event->seconds;
}

static void on_entry(struct tracker *tracker, const struct event *event)
{
	struct news entry;

	if (!tracker->order.reports_entries &&
	    (tracker->order.goal != GOAL_ENTRY || tracker->recurred))
		return;
	entry = entry_of_event(tracker->target, event, &tracker->capture);
	if (tracker->order.reports_entries) {
		if (event->suspects && tracker->order.goal == GOAL_SUITE)
			entry.suspects = intvec_copy(event->suspects);
		tracker_post_entry(tracker, entry);
		return;
	}
	if (strcmp(entry.name, tracker->order.name) == 0)
		tracker->recurred = cause_copy(entry.attempt.cause);
	news_release(&entry);
}

void tracker_hear(struct tracker *tracker, const struct event *event)
{
	if (event->type == EVENT_OUTPUT)
		capture_add(&tracker->capture, event->text);
	if (tracker->spoiled)
		return;
	tracker->active_at = clock_now();
	tracker->ranks_seen = MAX(tracker->ranks_seen, MIN(event->rank, MOST_RANKS) + 1);
	switch (event->type) {
	case EVENT_HELLO:
		tracker->fenced = true;
		break;
	case EVENT_START:
		on_start(tracker, event);
		break;
	case EVENT_END:
		on_end(tracker, event);
		break;
	case EVENT_UNCLEAR:
		on_unclear(tracker, event);
		break;
	case EVENT_FAULT:
		on_fault(tracker, event);
		break;
	case EVENT_ENTRY:
		on_entry(tracker, event);
		break;
	case EVENT_FOUND:
		tracker_post_inner(tracker, event);
		break;
	case EVENT_DEADLINE:
		on_deadline(tracker, event);
		break;
	case EVENT_NOTE:
		if (tracker->order.first_pass)
			host_post_note(tracker->target->host,
				       event->distrusts ? NOTE_DISTRUST : NOTE_INFO,
				       span_dup(event->text));
		break;
	case EVENT_UNSEEN:
		tracker->unseen = true;
		break;
	case EVENT_DONE:
		tracker->ranks_done++;
		break;
	case EVENT_OUTPUT:
		break;
	}
}
