/* The suites that a script started on the baseline, and has not started in this run. */
#include "history/view.h"

enum {
	SURE_PREFIX = 80 /* bytes of the script's name that even a shortened suite's name keeps */
};

/* What one recorded run of the script has beyond this run. */
struct surplus {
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

static struct surplus surplus_of(struct history_view *view, const struct stored_run *script)
{
	char *prefix = xasprintf("%s: ", view->series.suite);
	sqlite3_stmt *rows = database_query(
		view->history, "SELECT id, suite FROM runs WHERE uid = ?", "t", script->uid);
	struct surplus surplus = {0};

	while (database_next(view->history, rows)) {
		const char *name = column_text(rows, 1);

		if (has_suite(view->run, name)) {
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

/* Several jobs may run one script, and choose its suites by a variable. */
static struct surplus least_surplus(struct history_view *view)
{
	struct surplus least = {0};
	bool found = false;

	VEC_EACH (script, &view->base->runs) {
		struct surplus surplus;

		if (!string_equals(script->selection, view->selection))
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

/* A suite is named after its call, so an edited call makes a new suite of the same tests. */
static void list_newcomers(const struct history_view *view, const struct surplus *surplus,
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
		VEC_EACH (test, &view->run->tests)
			if ((*test)->suite == id && (*test)->scope == SCOPE_TEST &&
			    (*test)->status != STATUS_SKIPPED)
				strvec_push(names, (*test)->name);
	}
}

/* Gives the number of its tests that passed. Those that `present` lacks have vanished. */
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
		if (strmap_get(present, name) < 0)
			VEC_PUSH(&judged->differences,
				 (struct difference){DIFFERENCE_VANISHED,
						     xstrdup(suite->series.suite), xstrdup(name)});
	}
	return passes;
}

void view_add_unstarted_suites(struct history_view *view, struct run *judged,
			       struct shortfall *shortfall)
{
	struct surplus surplus = least_surplus(view);
	struct strvec newcomers = {0};
	struct strmap present = {0};
	int passes = 0, replacements = 0;

	if (surplus.suites.len)
		list_newcomers(view, &surplus, &newcomers);
	VEC_EACH (name, &newcomers) {
		strmap_set(&present, *name, 0);
		replacements += view_wants(view, *name);
	}
	VEC_EACH (suite, &surplus.suites)
		passes += count_passes(view, suite, &present, judged);
	shortfall->suite_lost += MAX(passes - replacements, 0);
	/* The record may be of one shard, and this run answers for its own share. */
	if (passes)
		shortfall->passed += (int)((int64_t)passes * surplus.suites.items[0].shards /
					   MAX(judged->facts.shards, 1));
	strmap_release(&present);
	strvec_release(&newcomers);
	surplus_release(&surplus);
}
