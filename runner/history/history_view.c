/* What a run learns from the history: evidence for its failures, differences and forecasts. */
#include "history/timeline.h"

enum {
	DEFAULT_WINDOW = 100,
	RECENT_RUNS = 20,
	STABLE_LOOKBACK = 20, /* commits without a failure, of which it must have passed half */
};

struct history_view {
	struct history *history;
	const struct run *run;
	int suite;
	struct series_key series;
	struct strvec commits; /* the baseline, then its window */
	int distance;          /* from the merge base to the baseline */
	bool used_gpu;

	/* Loaded when first needed, as a run needs none of it to start. */
	bool loaded;
	struct timeline timeline;
	const struct recorded_commit *base; /* NULL when the baseline was not recorded */
	bool base_is_complete;              /* all of this run's selection has results there */
	bool base_hides_tests;              /* behind a collection error or a dead process */
	struct showing *showings;           /* room for one test's */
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
		if (database_value(view->history,
				   "SELECT 1 FROM runs WHERE commit_id = ? AND suite = ? AND "
				   "variant = ? AND platform = ?",
				   "tttt", view->commits.items[i], view->series.suite,
				   view->series.variant, view->series.platform))
			return (int)i;
	return 0;
}

int history_view_open(struct history_view **out, struct history *history, const struct run *run,
		      int suite, const struct history_scope *scope, struct error *err)
{
	struct history_view *view = xcalloc(1, sizeof(*view));
	size_t window = scope->window > 0 ? (size_t)scope->window : DEFAULT_WINDOW;

	*view = (struct history_view){.history = history, .run = run, .suite = suite};
	series_key_of(&view->series, run, suite);
	strvec_push_array(&view->commits, scope->commits ? scope->commits->items : NULL);
	database_begin(history);
	extend_lineage(history, &view->commits, (scope->nearest_ancestor ? 2 : 1) * window + 1);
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
	free(view);
}

bool history_used_gpu(struct history_view *view)
{
	return view && view->used_gpu;
}

static bool has_shard(const struct recorded_commit *commit, const struct stored_run *like,
		      int shard)
{
	VEC_EACH (run, &commit->runs)
		if (run->complete && run->shard == shard && run->shards == like->shards &&
		    string_equals(run->selection, like->selection) &&
		    string_equals(run->plan, like->plan))
			return true;
	return false;
}

static bool is_complete(const struct recorded_commit *commit, const char *selection)
{
	VEC_EACH (run, &commit->runs) {
		int shard = 1;

		if (!string_equals(run->selection, selection))
			continue;
		while (shard <= run->shards && has_shard(commit, run, shard))
			shard++;
		if (shard > MAX(run->shards, 1))
			return true;
	}
	return false;
}

static bool hides_tests(struct history *history, const struct recorded_commit *commit)
{
	VEC_EACH (run, &commit->runs)
		VEC_EACH (result, &run->results)
			if (result->cause &&
			    database_value(history, "SELECT scope FROM tests WHERE id = ?", "i",
					   result->test) != SCOPE_TEST)
				return true;
	return false;
}

static void begin_reading(struct history_view *view)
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
		char *selection = selection_of(view->run, view->suite);

		view->base_is_complete = is_complete(view->base, selection);
		view->base_hides_tests = hides_tests(view->history, view->base);
		free(selection);
	}
}

static int end_reading(struct history_view *view, struct error *err)
{
	int rc = database_end(view->history, err);

	if (rc != 0)
		unload(view);
	return rc;
}

/* 0, which no run covers, for a test that the history does not know. */
static int find_test(struct history_view *view, const struct test *test)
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
	char *selection = selection_of(view->run, view->suite);

	for (size_t i = 0; i < view->timeline.len; i++)
		if (view->showings[i].letter == '-' &&
		    is_complete(&view->timeline.items[i], selection))
			view->showings[i] = (struct showing){.attempts = 1, .letter = 'p'};
	free(selection);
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
	bool on_base = commit == view->base;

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

static enum recorded recorded_on_base(const struct history_view *view)
{
	const struct showing *showing = view->base ? &view->showings[view->timeline.len - 1] : NULL;

	if (showing && showing->letter != '-')
		return showing->attempts ? RECORDED_RAN : RECORDED_SKIPPED;
	return view->base_is_complete && !view->base_hides_tests ? RECORDED_ABSENT
								 : RECORDED_NOTHING;
}

static void gather_evidence(struct history_view *view, const struct test *test,
			    struct trunk_evidence *evidence)
{
	struct cause_places known = {0};
	struct buf letters = {0};
	int id = find_test(view, test);

	timeline_showings(&view->timeline, id, view->showings);
	if (test->scope != SCOPE_TEST)
		credit_silent_passes(view);
	for (size_t i = view->timeline.len; i > 0; i--) {
		const struct recorded_commit *commit = &view->timeline.items[i - 1];
		const struct showing *showing = &view->showings[i - 1];

		if (commit == view->base)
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
	evidence->recorded = recorded_on_base(view);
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

	begin_reading(view);
	gather_evidence(view, test, &found);
	if (end_reading(view, err) != 0) {
		shape_release(&trunk_evidence_shape, &found);
		return -1;
	}
	shape_release(&trunk_evidence_shape, evidence);
	*evidence = found;
	return 0;
}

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

static void compare_test(struct history_view *view, const struct test *test, struct run *judged)
{
	int id = find_test(view, test);
	struct showing before = view->base ? commit_showing(view->base, id) : (struct showing){0};

	if (test->status == STATUS_PASSED && before.letter == 'f')
		add_difference(view, judged, DIFFERENCE_FIXED, test->name);
	else if (test->status == STATUS_SKIPPED && before.attempts)
		add_difference(view, judged, DIFFERENCE_NOW_SKIPPED, test->name);
	else if (test->status == STATUS_PASSED && is_quarantined(view, test) &&
		 has_been_stable(view, id))
		add_difference(view, judged, DIFFERENCE_BECAME_STABLE, test->name);
}

/* Whether the run knows every test that its selection has. */
static bool sees_whole_selection(const struct history_view *view)
{
	VEC_EACH (test, &view->run->tests)
		if ((*test)->suite == view->suite && (*test)->scope != SCOPE_TEST &&
		    (*test)->status != STATUS_SKIPPED)
			return false;
	return !view->run->suites.items[view->suite].filtered && !view->run->end.signal;
}

static void add_vanished(struct history_view *view, const struct strmap *names, struct run *judged)
{
	char *selection = selection_of(view->run, view->suite);
	sqlite3_stmt *rows = database_query(
		view->history,
		"SELECT id, name FROM tests WHERE suite = ? AND scope = 0 AND occurrence = 0", "t",
		view->series.suite);

	while (database_next(view->history, rows)) {
		bool was_there = false;

		VEC_EACH (run, &view->base->runs)
			was_there |= idset_has(&run->covered, sqlite3_column_int(rows, 0)) &&
				     string_equals(run->selection, selection);
		if (was_there && strmap_get(names, column_text(rows, 1)) < 0)
			add_difference(view, judged, DIFFERENCE_VANISHED, column_text(rows, 1));
	}
	free(selection);
}

void history_add_vanished(struct history_view *view, const char *const *names, size_t count,
			  struct run *judged)
{
	struct strmap listed = {0};

	begin_reading(view);
	if (view->base_is_complete && sees_whole_selection(view)) {
		for (size_t i = 0; i < count; i++)
			strmap_set(&listed, names[i], 1);
		add_vanished(view, &listed, judged);
	}
	strmap_release(&listed);
	end_reading(view, NULL);
}

void history_add_differences(struct history_view *view, struct run *judged)
{
	VEC(const char *) names = {0};
	struct error err;

	begin_reading(view);
	VEC_EACH (test, &view->run->tests) {
		if ((*test)->suite == view->suite && view->timeline.len) {
			compare_test(view, *test, judged);
			VEC_PUSH(&names, (*test)->name);
		}
	}
	if (end_reading(view, &err) != 0)
		run_add_note(judged, NOTE_WARNING, "%s", err.message);
	else if (view->run->facts.shards <= 1 && names.len)
		history_add_vanished(view, names.items, names.len, judged);
	VEC_RELEASE(&names);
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
