/* The suites that a script started on the baseline, and has not started in this run. */
#include "history/view.h"

enum {
	SURE_PREFIX = 80,  /* bytes of the script's name that even a shortened suite's name keeps */
	JOBS_LOOKBACK = 10 /* recorded commits */
};

/* What one recorded run of the script has beyond this run. */
struct surplus {
	const struct stored_run *script;
	VEC(struct stored_run) suites;
	struct strvec shared; /* the names of the suites that both have */
	size_t tests;
};

static void surplus_release(struct surplus *surplus)
{
	VEC_EACH (suite, &surplus->suites)
		stored_run_release(suite);
	VEC_RELEASE(&surplus->suites);
	strvec_release(&surplus->shared);
}

static bool has_suite(const struct run *run, const char *name)
{
	VEC_EACH (suite, &run->suites)
		if (string_equals(suite->name, name))
			return true;
	return false;
}

static bool has_words_of(const char *name, const char *other)
{
	struct span rest = span_of(name), wanted = span_of(other), word, own;

	while (span_split(&wanted, ' ', &word)) {
		do {
			if (!span_split(&rest, ' ', &own))
				return false;
		} while (own.len != word.len || !span_holds(own, word));
	}
	return true;
}

/* The flag or the tool that keeps us from following a call may add words to its name. */
static bool ran_unfollowed(const struct history_view *view, const char *name)
{
	VEC_EACH (call, &view->run->suites.items[view->suite].unfollowed)
		if (has_words_of(*call, name))
			return true;
	return false;
}

static struct surplus surplus_of(struct history_view *view, const struct stored_run *script)
{
	char *prefix = xasprintf("%s: ", view->series.suite);
	sqlite3_stmt *rows = database_query(
		view->history, "SELECT id, suite FROM runs WHERE uid = ?", "t", script->uid);
	struct surplus surplus = {script};

	while (database_next(view->history, rows)) {
		const char *name = column_text(rows, 1);

		if (has_suite(view->run, name) || ran_unfollowed(view, name)) {
			strvec_push(&surplus.shared, name);
		} else if (strncmp(name, prefix, MIN(strlen(prefix), SURE_PREFIX)) == 0) {
			VEC_PUSH(&surplus.suites, (struct stored_run){0});
			stored_run_load(view->history, sqlite3_column_int(rows, 0),
					VEC_LAST(&surplus.suites));
			IDSET_EACH (id, &VEC_LAST(&surplus.suites)->covered)
				surplus.tests++;
		}
	}
	free(prefix);
	return surplus;
}

static const struct recorded_commit *commit_back(const struct history_view *view, size_t back)
{
	return back <= MIN(view->timeline.len, JOBS_LOOKBACK)
		       ? &view->timeline.items[view->timeline.len - back]
		       : NULL;
}

/* `job` is 0 for any. */
static bool is_our_script(const struct history_view *view, const struct stored_run *script,
			  uint64_t job)
{
	return string_equals(script->selection, view->selection) && (!job || script->job == job);
}

static const struct recorded_commit *latest_with_job(const struct history_view *view, uint64_t job)
{
	const struct recorded_commit *commit;

	for (size_t back = 1; (commit = commit_back(view, back)); back++)
		VEC_EACH (script, &commit->runs)
			if (is_our_script(view, script, job))
				return commit;
	return NULL;
}

/* Several jobs may run one script, and choose its suites by a variable. */
static struct surplus least_surplus(struct history_view *view, const struct recorded_commit *commit,
				    uint64_t job)
{
	struct surplus least = {0};
	bool found = false;

	VEC_EACH (script, &commit->runs) {
		struct surplus surplus;

		if (!is_our_script(view, script, job))
			continue;
		surplus = surplus_of(view, script);
		if (found && surplus.tests >= least.tests) {
			surplus_release(&surplus);
			continue;
		}
		surplus_release(&least);
		least = surplus;
		found = true;
	}
	return least;
}

static bool shows_several_jobs(struct history_view *view, const struct recorded_commit *commit,
			       uint64_t job, const char *others_suite)
{
	bool has_ours = false, has_other = false;

	VEC_EACH (script, &commit->runs) {
		struct surplus surplus;

		if (!is_our_script(view, script, job))
			continue;
		surplus = surplus_of(view, script);
		has_ours |= !surplus.suites.len;
		VEC_EACH (suite, &surplus.suites)
			has_other |= string_equals(suite->series.suite, others_suite);
		surplus_release(&surplus);
	}
	return has_ours && has_other;
}

/* This job's record of the baseline may be late, or cancelled. Earlier commits have them all. */
static bool is_of_another_job(struct history_view *view, uint64_t job,
			      const struct surplus *surplus)
{
	const struct recorded_commit *commit;

	for (size_t back = 2; (commit = commit_back(view, back)); back++)
		if (shows_several_jobs(view, commit, job, surplus->suites.items[0].series.suite))
			return true;
	return false;
}

static bool started_a_suite(const struct history_view *view)
{
	VEC_EACH (suite, &view->run->suites)
		if (string_equals(suite->started_by, view->series.suite))
			return true;
	return view->run->suites.items[view->suite].unfollowed.len > 0;
}

/* Until it has records of its own, a leg reads those of the job that was split into legs. */
static bool is_part_of_split_job(const struct history_view *view)
{
	struct series_key own;
	bool is_new_leg;

	series_key_of(&own, view->run, view->suite, view->run->facts.leg);
	is_new_leg = !string_equals(own.variant, view->series.variant);
	series_key_release(&own);
	return is_new_leg && started_a_suite(view);
}

/* A suite is named after its call, so an edited call makes a new suite of the same tests.
 * False if their names are not all known, as in a shard that is resumed after its script ended. */
static bool list_newcomers(const struct history_view *view, const struct surplus *surplus,
			   struct strvec *names)
{
	for (int id = 0; (size_t)id < view->run->suites.len; id++) {
		const struct suite *suite = &view->run->suites.items[id];
		size_t before = names->len;

		if (!string_equals(suite->started_by, view->series.suite) ||
		    strvec_contains(&surplus->shared, suite->name))
			continue;
		if (view->listing.add_names)
			view->listing.add_names(view->listing.context, id, names);
		if (names->len > before)
			continue;
		if (suite->listed && (view->run->facts.shards > 1 || suite->filtered))
			return false;
		VEC_EACH (test, &view->run->tests)
			if ((*test)->suite == id && (*test)->scope == SCOPE_TEST &&
			    (*test)->status != STATUS_SKIPPED)
				strvec_push(names, (*test)->name);
	}
	return true;
}

/* Gives the number of its tests that passed. Those that `present` lacks have vanished, unless it is
 * NULL. */
static int count_passes(struct history_view *view, struct stored_run *suite,
			const struct strmap *present, struct run *judged)
{
	const struct recorded_commit alone = {.runs = {suite, 1}};
	sqlite3_stmt *rows = view_query_tests(view, suite->series.suite);
	int passes = 0;

	while (database_next(view->history, rows)) {
		const char *name = column_text(rows, 1);

		if (commit_showing(&alone, sqlite3_column_int(rows, 0)).letter != 'p' ||
		    !view_wants(view, name))
			continue;
		passes++;
		if (present && strmap_get(present, name) < 0)
			VEC_PUSH(&judged->differences,
				 (struct difference){DIFFERENCE_VANISHED,
						     xstrdup(suite->series.suite), xstrdup(name)});
	}
	return passes;
}

/* A suite is named after its call, and trunk may have taken that out since an older record. */
static void forget_dropped_suites(const struct history_view *view, struct surplus *surplus)
{
	size_t kept = 0;

	VEC_EACH (suite, &surplus->suites) {
		const char *call = strstr(suite->series.suite, ": ");

		if (view->listing.trunk_dropped(view->listing.context, view->suite, suite->commit,
						call ? call + 2 : ""))
			stored_run_release(suite);
		else
			surplus->suites.items[kept++] = *suite;
	}
	surplus->suites.len = kept;
}

/* Of the suites that both have. Those with a record of the baseline count their own passes. */
static int count_kept_passes(struct history_view *view, const struct surplus *surplus,
			     int *unrecorded)
{
	int kept = 0;

	VEC_EACH (name, &surplus->shared) {
		struct stored_run suite;
		int passes;

		stored_run_load(
			view->history,
			(int)database_value(view->history,
					    "SELECT id FROM runs WHERE uid = ? AND suite = ?", "tt",
					    surplus->script->uid, *name),
			&suite);
		if (suite.uid && !string_equals(*name, view->series.suite) &&
		    has_suite(view->run, *name)) {
			passes = count_passes(view, &suite, NULL, NULL);
			kept += passes;
			if (!series_has_commit(view->history, &suite.series,
					       view->commits.items[0]))
				*unrecorded += passes;
		}
		stored_run_release(&suite);
	}
	return kept;
}

static void add_losses(struct history_view *view, struct surplus *surplus, bool is_old,
		       const struct strvec *newcomers, struct run *judged,
		       struct shortfall *shortfall)
{
	int passes = 0, replacements = 0, unrecorded = 0;
	int kept = is_old ? count_kept_passes(view, surplus, &unrecorded) : 0;
	int shards = surplus->suites.items[0].shards;
	size_t differences = judged->differences.len;
	struct strmap present = {0};

	VEC_EACH (name, newcomers) {
		strmap_set(&present, *name, 0);
		replacements += view_wants(view, *name);
	}
	VEC_EACH (suite, &surplus->suites)
		passes += count_passes(view, suite, &present, judged);
	strmap_release(&present);
	/* Trunk may have lost a few tests since an older record, but hardly most. */
	if (is_old &&
	    2 * ((int64_t)kept * shards + replacements) >= (int64_t)(kept + passes) * shards) {
		while (judged->differences.len > differences)
			shape_release(&difference_shape,
				      &judged->differences.items[--judged->differences.len]);
		return;
	}
	shortfall->suite_lost += MAX(passes - replacements, 0);
	/* The record may be of one shard, and this run answers for its own share. */
	shortfall->passed +=
		(int)((int64_t)(passes + unrecorded) * shards / MAX(judged->facts.shards, 1));
}

void view_add_unstarted_suites(struct history_view *view, struct run *judged,
			       struct shortfall *shortfall)
{
	/* If trunk has a job of this one's name, its records are the only ones to go by. */
	uint64_t job = latest_with_job(view, job_of(view->run)) ? job_of(view->run) : 0;
	const struct recorded_commit *record = latest_with_job(view, job);
	struct strvec newcomers = {0};
	struct surplus surplus;

	if (!record)
		return;
	surplus = least_surplus(view, record, job);
	/* A script that its suites failed has no result, and may have had more to start. */
	while (surplus.script && !surplus.suites.len && !surplus.script->covered.len &&
	       record > view->timeline.items) {
		struct surplus older = least_surplus(view, --record, job);

		if (older.script) {
			surplus_release(&surplus);
			surplus = older;
		}
	}
	if (record != view->base && started_a_suite(view))
		forget_dropped_suites(view, &surplus);
	if (surplus.suites.len && !is_part_of_split_job(view) &&
	    !is_of_another_job(view, job, &surplus) && list_newcomers(view, &surplus, &newcomers))
		add_losses(view, &surplus, record != view->base, &newcomers, judged, shortfall);
	strvec_release(&newcomers);
	surplus_release(&surplus);
}
