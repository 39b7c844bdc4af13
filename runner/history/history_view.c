/* What a run learns from the history: evidence for its failures, and forecasts. */
#include "history/view.h"

#include "verdict/rates.h"

#include <limits.h>

enum {
	DEFAULT_WINDOW = 100,
	RECENT_RUNS = 20,
};

/* A shallow clone knows few ancestors, but each recorded run names its commit's parent. */
static void extend_lineage(struct history *history, struct strvec *commits, size_t wanted)
{
	while (commits->len && commits->len < wanted) {
		sqlite3_stmt *row = database_query(
			history, "SELECT parent FROM runs WHERE commit_id = ? AND parent != ''",
			"t", *VEC_LAST(commits));

		if (!database_next(history, row) || strvec_contains(commits, column_text(row, 0)))
			return;
		strvec_push(commits, column_text(row, 0));
	}
}

static int distance_to_recorded(struct history_view *view, size_t window)
{
	for (size_t i = 0; i < view->commits.len && i <= window; i++)
		if (series_has_commit(view->history, &view->series, view->commits.items[i]))
			return (int)i;
	return 0;
}

int history_view_open(struct history_view **out, struct history *history, const struct run *run,
		      int suite, const struct history_scope *scope, struct error *err)
{
	struct history_view *view = xcalloc(1, sizeof(*view));
	size_t window = scope->window > 0 ? (size_t)scope->window : DEFAULT_WINDOW;

	*view = (struct history_view){.history = history,
				      .run = run,
				      .suite = suite,
				      .listing = scope->listing,
				      .selection = selection_of(run, suite)};
	strvec_push_array(&view->commits, scope->commits ? scope->commits->items : NULL);
	database_begin(history);
	extend_lineage(history, &view->commits, (scope->nearest_ancestor ? 2 : 1) * window + 1);
	series_choose(&view->series, history, run, suite, &view->commits);
	view->distance = scope->nearest_ancestor ? distance_to_recorded(view, window) : 0;
	for (int i = 0; i < view->distance; i++)
		strvec_remove(&view->commits, 0);
	while (view->commits.len > window + 1)
		strvec_remove(&view->commits, view->commits.len - 1);
	view->used_gpu =
		database_value(history,
			       "SELECT avg(gpu) >= 0.5 FROM (SELECT gpu FROM runs WHERE suite = ? "
			       "AND variant = ? ORDER BY recorded_at DESC LIMIT ?)",
			       "tti", view->series.suite, view->series.variant, RECENT_RUNS);
	if (database_end(history, err) != 0) {
		history_view_free(view);
		view = NULL;
	}
	*out = view;
	return view ? 0 : -1;
}

static void unload(struct history_view *view)
{
	timeline_release(&view->timeline);
	pairing_release(&view->pairing);
	free(view->showings);
	view->showings = NULL;
	view->base = NULL;
	view->loaded = view->base_is_complete = view->base_hides_tests = false;
}

void history_view_free(struct history_view *view)
{
	if (!view)
		return;
	unload(view);
	series_key_release(&view->series);
	strvec_release(&view->commits);
	strmap_release(&view->flake_positions);
	strvec_release(&view->open_flakes);
	free(view->selection);
	free(view);
}

void history_versions(const struct history_view *view, struct strvec *versions)
{
	struct span rest = view->base ? buf_span(&VEC_LAST(&view->base->runs)->versions)
				      : span_of(""),
		    line;

	while (span_split(&rest, '\n', &line))
		strvec_push_owned(versions, span_dup(line));
}

bool history_used_gpu(struct history_view *view)
{
	return view && view->used_gpu;
}

bool commit_hides_tests(struct history *history, const struct recorded_commit *commit)
{
	VEC_EACH (run, &commit->runs)
		VEC_EACH (result, &run->results)
			if (result->cause &&
			    database_value(history, "SELECT scope FROM tests WHERE id = ?", "i",
					   result->test) != SCOPE_TEST)
				return true;
	return false;
}

void view_begin_reading(struct history_view *view)
{
	database_begin(view->history);
	if (view->loaded)
		return;
	view->loaded = true;
	for (size_t i = view->commits.len; i > 0; i--)
		if (timeline_append(&view->timeline, view->history, &view->series,
				    view->commits.items[i - 1]) &&
		    i == 1)
			view->base = VEC_LAST(&view->timeline);
	view->showings = xcalloc(view->timeline.len, sizeof(*view->showings));
	if (view->base) {
		view->base_is_complete = recorded_in_full(view->base, view->selection);
		view->base_hides_tests = commit_hides_tests(view->history, view->base);
	}
}

int view_end_reading(struct history_view *view, struct error *err)
{
	int rc = database_end(view->history, err);

	if (rc != 0)
		unload(view);
	return rc;
}

int view_find_test(struct history_view *view, const struct test *test)
{
	struct stored_test row = {.suite = view->series.suite,
				  .name = test->name,
				  .occurrence = test->occurrence,
				  .scope = test->scope};

	return stored_test_find(view->history, &row) ? row.id : 0;
}

/* An entry that is no test exists only where it failed, so a whole run without it is a pass. */
static void credit_silent_passes(struct history_view *view)
{
	for (size_t i = 0; i < view->timeline.len; i++)
		if (view->showings[i].letter == '-' &&
		    recorded_in_full(&view->timeline.items[i], view->selection))
			view->showings[i] = (struct showing){.attempts = 1, .letter = 'p'};
}

/* The causes met so far for one test: a stored id, and its place among the evidence's failures. */
struct cause_places {
	struct intvec ids, places;
};

static int place_of_cause(struct history_view *view, struct trunk_evidence *evidence,
			  struct cause_places *known, int id, bool on_base)
{
	struct cause *cause;
	size_t place;

	for (size_t i = 0; i < known->ids.len; i++)
		if (known->ids.items[i] == id)
			return known->places.items[i];
	cause = stored_cause_load(view->history, id);
	/* Measured errors differ a little in every run, and would fill the journal. */
	for (place = on_base ? evidence->failures.len : 0; place < evidence->failures.len; place++)
		if (cause_excused_by(cause, evidence->failures.items[place].cause) &&
		    cause_excused_by(evidence->failures.items[place].cause, cause))
			break;
	if (place == evidence->failures.len)
		VEC_PUSH(&evidence->failures, (struct recorded_failure){.cause = cause});
	else
		cause_free(cause);
	VEC_PUSH(&known->ids, id);
	VEC_PUSH(&known->places, (int)place);
	return (int)place;
}

static void count_failures(struct history_view *view, const struct recorded_commit *commit,
			   int test, struct cause_places *known, struct trunk_evidence *evidence)
{
	bool on_base = view->base && commit == view->base;

	VEC_EACH (run, &commit->runs) {
		EACH_RESULT (result, run, test) {
			if (result->cause) {
				int place = place_of_cause(view, evidence, known, result->cause,
							   on_base);
				struct recorded_failure *failure = &evidence->failures.items[place];

				*(on_base ? &failure->on_base : &failure->on_ancestors) +=
					result->attempts;
			}
		}
	}
}

static enum recorded recorded_on_base(const struct history_view *view, int counterpart)
{
	const struct showing *showing = view->base ? &view->showings[view->timeline.len - 1] : NULL;

	if (showing && showing->letter != '-')
		return showing->attempts ? RECORDED_RAN : RECORDED_SKIPPED;
	return view->base_is_complete && !view->base_hides_tests && counterpart == NAME_ABSENT
		       ? RECORDED_ABSENT
		       : RECORDED_NOTHING;
}

/* For a test that the baseline lacks by this name, what test_names_find says. */
static int find_counterpart(struct history_view *view, const struct test *test, int id)
{
	const struct pairing *pairing;

	if (!view->base || test->scope != SCOPE_TEST ||
	    commit_showing(view->base, id).letter != '-')
		return NAME_ABSENT;
	pairing = view_pairing(view);
	return test_names_find(test->name, &pairing->ours, &pairing->theirs);
}

/* Of the showings that were last filled in. */
static int repeats_since_failure(const struct history_view *view)
{
	int64_t repeats = 0;

	for (size_t i = view->timeline.len; i > 0 && !view->showings[i - 1].failures; i--)
		repeats += view->showings[i - 1].repeats;
	return (int)MIN(repeats, INT_MAX);
}

static void gather_evidence(struct history_view *view, const struct test *test,
			    struct trunk_evidence *evidence)
{
	struct cause_places known = {0};
	struct buf letters = {0};
	int id = view_find_test(view, test), counterpart = find_counterpart(view, test, id);

	id = counterpart > 0 ? counterpart : id;
	timeline_showings(&view->timeline, id, view->showings);
	if (test->scope != SCOPE_TEST)
		credit_silent_passes(view);
	for (size_t i = view->timeline.len; i > 0; i--) {
		const struct recorded_commit *commit = &view->timeline.items[i - 1];
		const struct showing *showing = &view->showings[i - 1];

		if (view->base && commit == view->base)
			evidence->base_attempts = showing->attempts;
		else if (showing->broken)
			continue;
		else
			evidence->ancestor_attempts += showing->attempts;
		count_failures(view, commit, id, &known, evidence);
	}
	for (size_t i = 0; i < view->timeline.len; i++)
		if (view->showings[i].letter != '-')
			buf_putc(&letters, view->showings[i].letter);
	evidence->timeline = xstrdup(letters.data);
	evidence->passes_alone = repeats_since_failure(view);
	evidence->recorded = recorded_on_base(view, counterpart);
	evidence->commit = view->commits.len ? xstrdup(view->commits.items[0]) : NULL;
	evidence->distance = view->distance;
	buf_release(&letters);
	VEC_RELEASE(&known.ids);
	VEC_RELEASE(&known.places);
}

int history_evidence(struct history_view *view, const struct test *test,
		     struct trunk_evidence *evidence, struct error *err)
{
	struct trunk_evidence found = {.file_edited = evidence->file_edited,
				       .cause_on_changed_line = evidence->cause_on_changed_line};

	view_begin_reading(view);
	gather_evidence(view, test, &found);
	if (view_end_reading(view, err) != 0) {
		shape_release(&trunk_evidence_shape, &found);
		return -1;
	}
	shape_release(&trunk_evidence_shape, evidence);
	*evidence = found;
	return 0;
}

const char *history_last_recorded(struct history_view *view, const struct test *test)
{
	int id;

	view_begin_reading(view);
	id = view_find_test(view, test);
	view_end_reading(view, NULL);
	for (size_t i = view->timeline.len; i > 0; i--)
		if (commit_showing(&view->timeline.items[i - 1], id).attempts)
			return recorded_commit_id(&view->timeline.items[i - 1]);
	return NULL;
}

static void find_open_flakes(struct history_view *view)
{
	struct idset failed = {0};

	view_begin_reading(view);
	VEC_EACH (commit, &view->timeline)
		VEC_EACH (run, &commit->runs)
			VEC_EACH (result, &run->results)
				if (result->cause && idset_has(&run->covered, result->test))
					idset_add(&failed, result->test);
	IDSET_EACH (id, &failed) {
		sqlite3_stmt *row;

		timeline_showings(&view->timeline, id, view->showings);
		if (!flakiness_of(view->showings, view->timeline.len).failures ||
		    repeats_since_failure(view) >= SECOND_LOOK_TRUNK)
			continue;
		row = database_query(view->history, "SELECT name FROM tests WHERE id = ?", "i", id);
		while (database_next(view->history, row))
			strvec_push(&view->open_flakes, column_text(row, 0));
	}
	for (size_t at = 0; at < view->open_flakes.len; at++)
		strmap_set(&view->flake_positions, view->open_flakes.items[at], (int)at);
	VEC_RELEASE(&failed);
	view_end_reading(view, NULL);
}

bool history_has_open_flake(struct history_view *view, const char *name)
{
	if (!view->flakes_sought)
		find_open_flakes(view);
	view->flakes_sought = true;
	return strmap_get(&view->flake_positions, name) >= 0;
}

static void find_recent_failures(struct history *history, const char *suite, struct idset *failed)
{
	sqlite3_stmt *rows = database_query(history,
					    "SELECT DISTINCT test FROM results WHERE cause != 0 "
					    "AND test BETWEEN 1 AND ?3 AND run IN "
					    "(SELECT id FROM runs WHERE suite = ?1 AND commit_id "
					    "IN (SELECT commit_id FROM runs WHERE "
					    "suite = ?1 GROUP BY commit_id ORDER BY "
					    "max(recorded_at) DESC, commit_id LIMIT ?2))",
					    "tii", suite, RECENT_RUNS, HIGHEST_ID);

	while (database_next(history, rows))
		idset_add(failed, sqlite3_column_int(rows, 0));
}

int history_forecast(struct history *history, const char *suite, const char *const *names,
		     size_t count, struct test_forecast *forecasts, struct error *err)
{
	struct idset failed = {0};

	database_begin(history);
	find_recent_failures(history, suite, &failed);
	for (size_t i = 0; i < count; i++) {
		struct stored_test row = {.suite = suite, .name = names[i]};

		stored_test_find(history, &row);
		forecasts[i] = (struct test_forecast){row.duration, row.gpu_memory_mib,
						      idset_has(&failed, row.id)};
	}
	VEC_RELEASE(&failed);
	return database_end(history, err);
}
