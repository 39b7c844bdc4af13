#include "session/trunk_history.h"

#include "base/files.h"
#include "model/shown.h"
#include "session/selection.h"
#include "tree/versions.h"
#include "verdict/judge.h"
#include "verdict/reruns.h"

enum {
	LONGEST_GAP = 2000 /* commits between two trunk runs */
};

static bool is_filtered(const struct session_options *options)
{
	return (options->filters && options->filters->len) ||
	       (options->excludes && options->excludes->len);
}

static void give_up_history(struct trunk_history *history, const struct error *err)
{
	struct run_facts *facts = &history->journal->run->facts;

	run_add_note(history->journal->run, NOTE_WARNING, "%s", err->message);
	if (!facts->trunk_problem) {
		facts->trunk_problem = xstrdup(err->message);
		journal_update_facts(history->journal);
	}
}

char *session_history_path(const struct session_options *options, const char *root)
{
	char *usual;

	if (options->history || options->config->history)
		return xstrdup(options->history ? options->history : options->config->history);
	usual = root ? history_default_path(root) : NULL;
	if (usual && !options->record && !file_exists(usual))
		string_replace(&usual, NULL);
	return usual;
}

static void confirm_quarantine(struct trunk_history *history)
{
	struct run_facts *facts = &history->journal->run->facts;

	if (history->database &&
	    history_confirm_quarantine(history->database, facts->revision.base, &facts->quarantine))
		journal_update_facts(history->journal);
	else
		run_add_note(history->journal->run, NOTE_WARNING,
			     "the quarantine list at the merge base is not in this clone, so it "
			     "excuses nothing; fetch more history (fetch-depth: 2)");
}

void trunk_history_open(struct trunk_history *history)
{
	struct error err;

	history->path =
		session_history_path(history->options, history->journal->run->facts.revision.root);
	if (history->path && history_open(&history->database, history->path, false, &err)) {
		history->database = NULL;
		give_up_history(history, &err);
	}
}

static struct suite_history *suite_of(struct trunk_history *history, int suite)
{
	while (history->suites.len <= (size_t)suite)
		VEC_PUSH(&history->suites, (struct suite_history){0});
	return &history->suites.items[suite];
}

void trunk_history_forecast(struct trunk_history *history, const struct listed_suite *tests,
			    const char *const *names, size_t count, struct test_forecast *forecasts)
{
	struct error err;

	suite_of(history, tests->spec->id)->tests = tests;
	if (history->database && history_forecast(history->database, tests->spec->config->name,
						  names, count, forecasts, &err)) {
		memset(forecasts, 0, count * sizeof(*forecasts));
		give_up_history(history, &err);
	}
}

static void add_listed_names(void *context, int id, struct strvec *names)
{
	struct trunk_history *history = context;
	const struct run *run = history->journal->run;
	const struct listed_suite *tests = suite_of(history, id)->tests;

	if (tests && (run->facts.shards > 1 || run->suites.items[id].filtered))
		VEC_EACH (test, &tests->listing.tests)
			strvec_push_owned(names, shown_name(test->name));
}

static bool is_wanted(void *context, const char *name)
{
	const struct trunk_history *history = context;

	return !history->options->failed_in && filters_take(history->options, name);
}

static bool trunk_dropped(void *context, int id, const char *older, const char *call)
{
	const struct trunk_history *history = context;
	const struct suite_spec *script = history->suites.items[id].tests->spec;
	struct span rest = span_of(call), piece;
	bool dropped = repository_change_is_prose(history->repository);

	while (!dropped && span_split(&rest, ' ', &piece)) {
		char *word = span_dup(piece), *path = path_join(script->command.cwd, word);

		dropped = repository_trunk_removed(history->repository, older, path, NULL);
		/* A flag that is gone leaves the call in place. */
		for (size_t at = 0; word[0] != '-' && at < script->command.argv.len; at++) {
			string_replace(&path, path_join(script->command.cwd,
							script->command.argv.items[at]));
			dropped |= repository_trunk_removed(history->repository, older, path, word);
		}
		free(path);
		free(word);
	}
	return dropped;
}

static void reread_quarantine(struct trunk_history *history)
{
	struct quarantine_list *list = &history->journal->run->facts.quarantine;

	VEC_EACH (entry, list)
		shape_release(&quarantine_entry_shape, entry);
	list->len = 0;
	history->lacks_quarantine =
		!repository_quarantine(history->repository, history->options->config, list);
}

static void move_base(struct trunk_history *history, struct revision *revision)
{
	const struct session_options *options = history->options;
	struct run *run = history->journal->run;
	struct strvec commits = {0};
	struct trunk_line line = {.commits = &commits,
				  .pushed_onto = options->ci->before,
				  .partial_counts = is_filtered(options)};
	char *tested;

	if (!history->database || !revision->parent || !(options->record || options->ci->is_job))
		return;
	line.is_cut =
		repository_lineage(history->repository, revision->parent, LONGEST_GAP, &commits);
	tested = history_last_tested(history->database, run, &line);
	if (tested) {
		string_replace(&revision->base, xstrdup(tested));
		repository_move_base(history->repository, tested);
		if (!string_equals(run->facts.revision.base, tested))
			reread_quarantine(history);
		string_replace(&run->facts.revision.base, tested);
		journal_update_facts(history->journal);
	}
	strvec_release(&commits);
}

void trunk_history_choose_base(struct trunk_history *history, struct revision *revision)
{
	move_base(history, revision);
	if (history->lacks_quarantine)
		confirm_quarantine(history);
}

/* NULL without history. */
static struct history_view *view_of(struct trunk_history *history, int id)
{
	struct suite_history *suite = suite_of(history, id);
	const struct config *config = history->options->config;
	struct history_scope scope = {&history->ancestors,
				      config->history_window,
				      config->nearest_ancestor,
				      {add_listed_names, is_wanted, history,
				       suite->tests && suite->tests->spec->takes_over,
				       trunk_dropped}};
	struct error err;

	if (!history->database || suite->tried)
		return suite->view;
	suite->tried = true;
	if (!history->ancestors.len)
		repository_ancestors(history->repository,
				     (size_t)scope.window * (scope.nearest_ancestor ? 2 : 1) + 1,
				     &history->ancestors);
	if (history_view_open(&suite->view, history->database, history->journal->run, id, &scope,
			      &err)) {
		suite->view = NULL;
		give_up_history(history, &err);
	}
	return suite->view;
}

static void list_versions(struct trunk_history *history, int id, struct strvec *versions)
{
	const char *driver = history->journal->run->facts.platform.driver;

	if (driver)
		strvec_pushf(versions, DRIVER_NAME " %s", driver);
	if (suite_of(history, id)->tests)
		versions_list(&suite_of(history, id)->tests->spec->command, versions);
}

static void seek_drift(struct trunk_history *history, int id)
{
	struct strvec *drift = &history->journal->run->suites.items[id].drift;
	struct suite_history *suite = suite_of(history, id);
	struct strvec then = {0}, now = {0};

	if (!suite->drift_sought && !drift->len)
		history_versions(suite->view, &then);
	suite->drift_sought = true;
	if (!then.len)
		return;
	list_versions(history, id, &now);
	versions_compare(&then, &now, drift);
	journal_update_suite(history->journal, id);
	strvec_release(&then);
	strvec_release(&now);
}

void trunk_history_add_evidence(struct trunk_history *history, struct test *test)
{
	struct history_view *view = view_of(history, test->suite);
	struct error err;

	if (test->evidence)
		return;
	test->evidence = xcalloc(1, sizeof(*test->evidence));
	if (view && history_evidence(view, test, test->evidence, &err)) {
		shape_release(&trunk_evidence_shape, test->evidence);
		give_up_history(history, &err);
	}
	if (test->evidence->recorded == RECORDED_RAN)
		seek_drift(history, test->suite);
	if (test->evidence->recorded == RECORDED_NOTHING && test->evidence->failures.len)
		test->evidence->may_undo_a_fix = repository_change_meets_trunks(
			history->repository, history_last_recorded(view, test));
	journal_update_evidence(history->journal, test);
}

bool trunk_history_doubts_pass(struct trunk_history *history, const struct test *test)
{
	const struct run *run = history->journal->run;

	return history->options->record && !run->facts.no_reruns && view_of(history, test->suite) &&
	       history_has_open_flake(view_of(history, test->suite), test->name) &&
	       !quarantine_of(run, test, QUARANTINE_ACTIVE);
}

void trunk_history_weigh_mark(struct trunk_history *history, struct test *test)
{
	if (!test->evidence)
		return;
	test->evidence->only_prose_edited =
		!repository_change_touches(history->repository, test->file, 0) &&
		repository_change_is_prose(history->repository);
	journal_update_evidence(history->journal, test);
}

static void point_at_changes(struct trunk_history *history, struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	bool edited = test->file && repository_change_touches(history->repository, test->file, 0);
	bool on_line = cause->file && cause->line > 0 &&
		       repository_change_touches(history->repository, cause->file, cause->line);

	if (!test->evidence || (!edited && !on_line))
		return;
	test->evidence->file_edited = edited;
	test->evidence->cause_on_changed_line = on_line;
	journal_update_evidence(history->journal, test);
}

static void compare_suite(struct trunk_history *history, int id)
{
	const struct suite_history *suite = suite_of(history, id);
	struct run *run = history->journal->run;

	if (!view_of(history, id) || !suite->tests)
		return;
	run->suites.items[id].used_gpu_on_trunk = history_used_gpu(suite->view);
	history_add_differences(suite->view, run);
	journal_update_suite(history->journal, id);
}

static void close_history(struct trunk_history *history)
{
	VEC_EACH (suite, &history->suites)
		history_view_free(suite->view);
	VEC_RELEASE(&history->suites);
	history_close(history->database);
	history->database = NULL;
}

static void store_run(struct trunk_history *history)
{
	struct error err;

	for (int id = 0; (size_t)id < history->journal->run->suites.len; id++) {
		strvec_release(&history->journal->run->suites.items[id].versions);
		list_versions(history, id, &history->journal->run->suites.items[id].versions);
	}
	close_history(history);
	if (history_open(&history->database, history->path, true, &err) ||
	    history_record(history->database, history->journal->run, &err))
		run_add_note(history->journal->run, NOTE_DISTRUST, "the run was not recorded: %s",
			     err.message);
}

void trunk_history_conclude(struct trunk_history *history, const struct plan_status *status)
{
	struct run *run = history->journal->run;

	if (status->failed || history->database || history->options->record)
		judge_run(run);
	/* Outside CI, a pass may be posted that only the developer's edits brought about. */
	if (status->failed || !history->options->ci->system) {
		run->facts.revision.dirty = repository_is_dirty(history->repository);
		journal_update_facts(history->journal);
	}
	if (status->failed)
		VEC_EACH (test, &run->tests)
			if ((*test)->judgement)
				point_at_changes(history, *test);
	if (!status->stopping && !run->differences.len)
		for (int suite = 0; (size_t)suite < run->suites.len; suite++)
			compare_suite(history, suite);
	if (history->options->record && history->path && !status->error)
		store_run(history);
}

void trunk_history_release(struct trunk_history *history)
{
	close_history(history);
	strvec_release(&history->ancestors);
	free(history->path);
}
