#include "worker/tracker.h"

#include "base/clock.h"
#include "worker/hung_script.h"
#include "worker/interruption.h"

#include <math.h>

/* A short limit for tests is no limit for a fixture's teardown. */
#define LEAST_PAUSE_SECONDS 30.0

void tracker_init(struct tracker *tracker, const struct target *target, struct order order)
{
	*tracker = (struct tracker){.order = order,
				    .target = target,
				    .subject = order_subject(&order),
				    .assignments = xcalloc(target->tests.listing.tests.len, 1),
				    .launched = clock_now(),
				    .active_at = clock_now(),
				    .rejected_switches = target->host->rejected_switches};
	VEC_EACH (listed, &order.tests)
		tracker->assignments[*listed] = ASSIGNED;
}

void tracker_release(struct tracker *tracker)
{
	VEC_EACH (live, &tracker->live) {
		buf_release(&live->report);
		buf_release(&live->excerpt.text);
	}
	VEC_EACH (news, &tracker->news)
		news_release(news);
	capture_cut(&tracker->capture, NULL);
	buf_release(&tracker->preamble);
	order_release(&tracker->order);
	cause_free(tracker->recurred);
	inner_tests_release(&tracker->inner.tests);
	strmap_release(&tracker->inner.excused);
	strvec_release(&tracker->inner.names);
	VEC_RELEASE(&tracker->news);
	VEC_RELEASE(&tracker->live);
	VEC_RELEASE(&tracker->rank_tests);
	free(tracker->assignments);
	free(tracker->awaited_program);
}

void tracker_assign(struct tracker *tracker, int listed)
{
	VEC_PUSH(&tracker->order.tests, listed);
	tracker->assignments[listed] = ASSIGNED;
}

int tracker_ranks(const struct tracker *tracker)
{
	if (!tracker->target->tests.launched)
		return 1;
	if (tracker->target->launcher.ranks)
		return tracker->target->launcher.ranks;
	/* A rank may not have spoken yet, so until the end no count of them is enough. */
	return tracker->process->ended ? MAX(tracker->ranks_seen, 1) : INT32_MAX;
}

/* The test whose time runs out first, or NULL. */
static struct live_test *most_pressed(const struct tracker *tracker)
{
	int ranks = MAX(MAX(tracker->ranks_seen, tracker->target->launcher.ranks), 1);
	struct live_test *first = NULL;

	VEC_EACH (live, &tracker->live)
		if (!live->cut && !live->unclear && live->ranks_ended < ranks &&
		    (!first || live->deadline < first->deadline))
			first = live;
	return first;
}

bool tracker_tests_are_over(const struct tracker *tracker)
{
	if (tracker->target->spec->framework->fed)
		return tracker->ranks_done >=
		       MAX(MAX(tracker->ranks_seen, tracker->target->launcher.ranks), 1);
	return tracker->started && tracker->started >= tracker->order.tests.len &&
	       !most_pressed(tracker);
}

double tracker_deadline(const struct tracker *tracker)
{
	const struct live_test *live = most_pressed(tracker);
	const struct suite_spec *spec = tracker->target->spec;

	if (live)
		return live->deadline > 0 ? live->deadline : INFINITY;
	if (tracker->unseen && !tracker->spoiled && spec->timeout > 0)
		return tracker->active_at + spec->timeout;
	if (!tracker->started)
		return tracker->active_at + suite_startup_limit(spec);
	if (tracker->spoiled)
		return tracker->active_at + LEAST_PAUSE_SECONDS;
	return spec->timeout > 0 ? tracker->active_at + MAX(spec->timeout, LEAST_PAUSE_SECONDS)
				 : INFINITY;
}

void tracker_time_out(struct tracker *tracker)
{
	struct live_test *live = most_pressed(tracker);

	tracker->timed_out = !tracker->spoiled;
	tracker->spoiled = true;
	tracker->silent_for = clock_now() - tracker->active_at;
	if (live) {
		live->ending = ENDING_TIMED_OUT;
		live->left_steps_out = tracker_is_whole_program(tracker, live) &&
				       hung_script_has_more(tracker->process->pid);
		live->duration = clock_now() - live->started;
	}
}

void tracker_hang_at_exit(struct tracker *tracker)
{
	tracker_time_out(tracker);
	tracker->silent_for = 0;
	VEC_EACH (live, &tracker->live)
		live->timeout = 0;
}

void tracker_interrupt(struct tracker *tracker)
{
	tracker->cancelled = tracker->spoiled = true;
	tracker->interrupted_at = clock_now();
	capture_add(&tracker->capture, span_of(INTERRUPTION_MARK));
}
