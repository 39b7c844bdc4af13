/* What, beside its failures, sets a run apart from the baseline's record. */
#include "history/view.h"

enum {
	STABLE_LOOKBACK = 20, /* commits without a failure, of which it must have passed half */
};

static void add_difference(struct history_view *view, struct run *judged, enum difference_kind kind,
			   const char *name)
{
	if (!view->history->failed)
		VEC_PUSH(&judged->differences,
			 (struct difference){kind, xstrdup(view->series.suite), xstrdup(name)});
}

static bool is_quarantined(const struct history_view *view, const struct test *test)
{
	VEC_EACH (entry, &view->run->facts.quarantine)
		if (entry->state != QUARANTINE_ADDED &&
		    quarantine_covers(entry, view->series.suite, test->name))
			return true;
	return false;
}

static bool has_been_stable(const struct history_view *view, int test)
{
	int passes = 0;

	for (size_t back = 1; back <= MIN(view->timeline.len, STABLE_LOOKBACK); back++) {
		struct showing showing =
			commit_showing(&view->timeline.items[view->timeline.len - back], test);

		if (showing.failures)
			return false;
		passes += showing.attempts;
	}
	return passes >= STABLE_LOOKBACK / 2;
}

static void compare_test(struct history_view *view, const struct test *test, struct run *judged,
			 struct shortfall *shortfall)
{
	int id = view_find_test(view, test);
	struct showing before = view->base ? commit_showing(view->base, id) : (struct showing){0};

	if (shortfall && before.letter == 'p') {
		shortfall->passed++;
		shortfall->lost += test->status == STATUS_SKIPPED;
	}
	if (test->status == STATUS_PASSED && before.letter == 'f')
		add_difference(view, judged, DIFFERENCE_FIXED, test->name);
	else if (test->status == STATUS_SKIPPED && before.attempts)
		add_difference(view, judged, DIFFERENCE_NOW_SKIPPED, test->name);
	else if (test->status == STATUS_PASSED && is_quarantined(view, test) &&
		 has_been_stable(view, id))
		add_difference(view, judged, DIFFERENCE_BECAME_STABLE, test->name);
}

/* A failure outside any test hides names, and says more than a list of them would. */
static bool hides_tests(const struct history_view *view)
{
	VEC_EACH (test, &view->run->tests)
		if ((*test)->suite == view->suite && (*test)->scope != SCOPE_TEST &&
		    (*test)->status != STATUS_SKIPPED)
			return true;
	return false;
}

/* A test that was renamed and is now skipped does not make up for its old name. */
static int count_new_skips(struct history_view *view)
{
	int count = 0;

	VEC_EACH (test, &view->run->tests)
		count += (*test)->suite == view->suite && (*test)->scope == SCOPE_TEST &&
			 (*test)->status == STATUS_SKIPPED &&
			 commit_showing(view->base, view_find_test(view, *test)).letter == '-';
	return count;
}

static void add_vanished(struct history_view *view, struct run *judged, struct shortfall *shortfall)
{
	const struct pairing *pairing = view_pairing(view);
	int gone = pairing->vanished_passes;
	int unreplaced = gone ? MAX(gone - MAX(pairing->added - count_new_skips(view), 0), 0) : 0;

	if (pairing->spans_shards) {
		shortfall->suite_vanished = gone;
		shortfall->suite_lost = unreplaced;
	} else {
		shortfall->passed += gone;
		shortfall->lost += unreplaced;
	}
	if (!hides_tests(view) && (!pairing->spans_shards || view->run->facts.shard == 1))
		VEC_EACH (name, &pairing->vanished)
			add_difference(view, judged, DIFFERENCE_VANISHED, *name);
}

static struct shortfall compare_with_base(struct history_view *view, const struct test *command,
					  struct run *judged)
{
	struct shortfall shortfall = {0};

	VEC_EACH (test, &view->run->tests)
		if ((*test)->suite == view->suite && view->timeline.len)
			compare_test(view, *test, judged,
				     (*test)->scope == SCOPE_TEST && *test != command ? &shortfall
										      : NULL);
	if (view->base)
		add_vanished(view, judged, &shortfall);
	return shortfall;
}

/* The latest record of all that this run selects. */
static const struct recorded_commit *last_whole_record(const struct history_view *view)
{
	for (size_t at = view->timeline.len; at-- > 0;) {
		const struct recorded_commit *commit = &view->timeline.items[at];

		if (recorded_in_full(commit, view->selection) &&
		    !commit_hides_tests(view->history, commit))
			return commit;
	}
	return NULL;
}

/* Gives what it adds to the baseline's counts. Any one difference may be trunk's own. */
static struct shortfall compare_with_older(const struct history_view *view,
					   const struct test *command, struct shortfall known)
{
	struct history_view older = *view;
	struct run unused = {0};
	struct shortfall shortfall;

	older.base = last_whole_record(view);
	if (!older.base || older.base == view->base || hides_tests(view))
		return (struct shortfall){0};
	older.pairing = (struct pairing){0};
	shortfall = compare_with_base(&older, command, &unused);
	pairing_release(&older.pairing);
	VEC_EACH (difference, &unused.differences)
		shape_release(&difference_shape, difference);
	VEC_RELEASE(&unused.differences);
	return (struct shortfall){MAX(shortfall.passed - known.passed, 0),
				  MAX(shortfall.lost - known.lost, 0),
				  MAX(shortfall.suite_vanished - known.suite_vanished, 0),
				  MAX(shortfall.suite_lost - known.suite_lost, 0)};
}

void history_add_differences(struct history_view *view, struct run *judged)
{
	const struct test *command = run_opaque_entry(judged, view->suite);
	struct shortfall shortfall, older;
	struct error err;

	view_begin_reading(view);
	shortfall = compare_with_base(view, command, judged);
	older = compare_with_older(view, command, shortfall);
	/* A script that has failed says why it went no further. */
	if (view->listing.follows_suites && command && command->status != STATUS_FAILED)
		view_add_unstarted_suites(view, judged, &shortfall);
	if (view_end_reading(view, &err) != 0) {
		run_add_note(judged, NOTE_WARNING, "%s", err.message);
		return;
	}
	judged->suites.items[view->suite].shortfall = shortfall;
	judged->suites.items[view->suite].older_shortfall = older;
}
