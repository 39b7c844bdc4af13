/* The one loop of a run. Only it waits, and only it writes the journal. */
#include "session/state.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/interrupt.h"
#include "model/shown.h"
#include "session/facts.h"
#include "session/selection.h"

#include <math.h>

#define LONGEST_WAIT_SECONDS 0.1
/* Waking us costs a quick test more than its own run, so their events are taken in handfuls. */
#define GATHER_SECONDS 0.001
/* GitHub and GitLab kill a job 10 s after their first signal, and posting takes time too. */
#define AFTER_SIGNAL_SECONDS 4.0

/* How far the loop has followed the run. */
struct following {
	struct session *session;
	struct capacity capacity;
	size_t shown;    /* attempts, on the terminal */
	size_t examined; /* attempts, for failures that need their evidence */
	bool platform_known;
};

static double now_in(const struct session *session)
{
	return clock_now() - session->began;
}

static double stopping_seconds(const struct session *session)
{
	return LONGEST_LAST_LOOK_SECONDS + session->options->config->grace + 1;
}

/* The deadline leaves time to inspect the tests, stop them and write the reports. */
double session_stops_at(const struct session *session)
{
	double deadline = session->options->deadline;

	return deadline - MIN(deadline / 2, stopping_seconds(session) + 1 + MIN(deadline / 50, 30));
}

static void stop_if_due(struct session *session)
{
	double deadline = session->options->deadline, due = session_stops_at(session);

	if (interrupt_signal())
		executor_hurry(session->executor, AFTER_SIGNAL_SECONDS);
	else if (deadline > 0 && now_in(session) >= due)
		executor_hurry(session->executor,
			       MIN(stopping_seconds(session), (deadline - due) * 0.8));
	else
		return;
	plan_stop(session->plan, NULL);
}

static void note_platform(struct session *session, const struct devices *devices)
{
	struct platform *platform = &session->run->facts.platform;

	if (platform->key && !string_equals(platform->key, devices->platform.key))
		run_add_note(session->run, NOTE_DISTRUST,
			     "the run began on %s and was resumed on %s", platform->key,
			     devices->platform.key);
	shape_release(&platform_shape, platform);
	shape_copy(&platform_shape, platform, &devices->platform);
	journal_update_facts(&session->journal);
	if (devices->problem)
		run_add_note(session->run, NOTE_WARNING, "%s", devices->problem);
}

static void note_answer(struct session *session, struct news *news)
{
	struct error err;

	/* Being stopped says nothing of trunk, and a resumed run tries again. */
	if (news->tree == TREE_TRUNK && news->problem && !plan_status(session->plan).stopping) {
		string_replace(&session->run->facts.trunk_problem,
			       shown_note(span_of(news->problem)));
		journal_update_facts(&session->journal);
		run_add_note(session->run, NOTE_WARNING, "%s", news->problem);
	}
	if (news->tree == TREE_CHANGE && news->tests && news->tests->spec->id != NO_ID &&
	    selection_make(session, news->tests, &news->selection, &err))
		plan_stop(session->plan, &err);
}

static void hear(struct following *following, struct news *news)
{
	struct session *session = following->session;
	int test;

	if (news->suite)
		facts_place_suite(session, (struct suite_spec *)news->suite,
				  news->type == NEWS_ENTRY ||
					  (news->tests && news->tests->listing.tests.len));
	if (news->type == NEWS_TEST_STARTED &&
	    (test = plan_started_test(session->plan, news)) >= 0) {
		journal_add_start(&session->journal, test, news->process);
	} else if (news->type == NEWS_ORDER_DONE) {
		note_answer(session, news);
	} else if (news->type == NEWS_GPUS_CHECKED && !following->platform_known) {
		following->platform_known = true;
		note_platform(session, news->devices);
		trunk_history_choose_base(&session->history, &session->revision);
	} else if (news->type == NEWS_OUTPUT && session->options->progress) {
		progress_say(session->options->progress, "%s", news->text);
	}
	plan_hear(session->plan, news);
	news_release(news);
}

static void examine(struct following *following, const struct attempt *attempt)
{
	struct session *session = following->session;
	struct test *test = session->run->tests.items[attempt->test];

	if (attempt->details && attempt->details->only_a_mark)
		trunk_history_weigh_mark(&session->history, test);
	if (attempt != test_first_attempt(test))
		return;
	if (attempt->ending == ENDING_PASSED && trunk_history_doubts_pass(&session->history, test))
		plan_hear(session->plan, &(struct news){NEWS_FLAKE_PASSED, .test = test->id});
	if (!ending_is_failure(attempt->ending))
		return;
	trunk_history_add_evidence(&session->history, test);
	for (enum tool tool = TOOL_NONE + 1; tool < TOOLS; tool++)
		if (!toolbox_lacks(executor_tools(session->executor), tool))
			following->capacity.tools |= 1U << tool;
}

/* False when the run has gained nothing since the last call. */
static bool follow_run(struct following *following)
{
	struct session *session = following->session;
	const struct run *run = session->run;
	bool gained = following->shown < run->attempt_count;

	for (; following->shown < run->attempt_count; following->shown++)
		if (session->options->progress)
			progress_attempt(session->options->progress, run,
					 run_attempt(run, following->shown));
	/* History is kept by platform. */
	while (following->platform_known && session->folder && !session->options->repeat &&
	       following->examined < run->attempt_count)
		examine(following, run_attempt(run, following->examined++));
	return gained;
}

/* Logs first: the journal points into them. */
static void flush(struct session *session)
{
	struct error err;

	if (executor_flush(session->executor, &err))
		plan_stop(session->plan, &err);
	if (journal_flush(&session->journal, &err))
		plan_stop(session->plan, &err);
}

static void show_status(const struct session *session, const struct plan_status *status)
{
	if (session->options->progress)
		progress_update(session->options->progress,
				&(struct progress_state){status->activity, status->done,
							 status->total, status->failed,
							 status->workers, status->slowest,
							 status->slowest_seconds});
}

void session_loop(struct session *session)
{
	struct following following = {session, {usable_cpus()}, session->run->attempt_count};
	struct plan *plan = session->plan;

	for (;;) {
		struct plan_status status;
		struct order order;
		struct news news;
		double waited_from;
		bool gained;

		while (plan_next(plan, &following.capacity, now_in(session), &order))
			executor_start(session->executor, order);
		gained = follow_run(&following);
		flush(session);
		status = plan_status(plan);
		if (status.finished)
			return;
		show_status(session, &status);
		waited_from = now_in(session);
		executor_wait(session->executor,
			      gained ? 0
				     : fmin(status.wake_at, waited_from + LONGEST_WAIT_SECONDS));
		stop_if_due(session);
		while (executor_take(session->executor, &news))
			hear(&following, &news);
		follow_run(&following);
		if (status.gathering && plan_status(plan).done > status.done &&
		    now_in(session) - waited_from < GATHER_SECONDS)
			clock_sleep(GATHER_SECONDS);
	}
}
