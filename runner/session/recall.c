#include "session/recall.h"

#include "base/files.h"
#include "session/gpus.h"
#include "session/selection.h"
#include "verdict/judge.h"

static void give_up_history(struct session *session, const struct error *err)
{
	struct run_facts *facts = &session->run->facts;

	run_add_note(session->run, NOTE_WARNING, "%s", err->message);
	if (!facts->trunk_problem) {
		facts->trunk_problem = xstrdup(err->message);
		journal_update_facts(&session->journal);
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

static void confirm_quarantine(struct session *session)
{
	struct run_facts *facts = &session->run->facts;

	if (session->history &&
	    history_confirm_quarantine(session->history, facts->revision.base, &facts->quarantine))
		journal_update_facts(&session->journal);
	else
		run_add_note(session->run, NOTE_WARNING,
			     "the quarantine list at the merge base is not in this clone, so it "
			     "excuses nothing; fetch more history (fetch-depth: 2)");
}

void recall_open(struct session *session)
{
	struct error err;

	session->history_path =
		session_history_path(session->options, session->run->facts.revision.root);
	if (session->history_path &&
	    history_open(&session->history, session->history_path, false, &err)) {
		session->history = NULL;
		give_up_history(session, &err);
	}
	if (session->quarantine_unknown)
		confirm_quarantine(session);
}

void recall_forecast(struct suite_run *suite, const char *const *names, size_t count,
		     struct test_forecast *forecasts)
{
	struct session *session = suite->session;
	struct error err;

	if (session->history && history_forecast(session->history, suite->config->name, names,
						 count, forecasts, &err)) {
		memset(forecasts, 0, count * sizeof(*forecasts));
		give_up_history(session, &err);
	}
}

/* NULL without history. */
static struct history_view *view_of(struct suite_run *suite)
{
	struct session *session = suite->session;
	const struct config *config = session->options->config;
	struct history_scope scope = {&session->ancestors, config->history_window,
				      config->nearest_ancestor};
	struct error err;

	if (!session->history || suite->history_tried)
		return suite->history;
	suite->history_tried = true;
	gpus_await(session);
	if (!session->ancestors.len)
		repository_ancestors(session->repository,
				     (size_t)scope.window * (scope.nearest_ancestor ? 2 : 1) + 1,
				     &session->ancestors);
	if (history_view_open(&suite->history, session->history, session->run, suite->id, &scope,
			      &err)) {
		suite->history = NULL;
		give_up_history(session, &err);
	}
	return suite->history;
}

void recall_evidence(struct suite_run *suite, struct test *test)
{
	struct session *session = suite->session;
	struct history_view *view = view_of(suite);
	struct error err;

	if (test->evidence)
		return;
	test->evidence = xcalloc(1, sizeof(*test->evidence));
	if (view && history_evidence(view, test, test->evidence, &err)) {
		shape_release(&trunk_evidence_shape, test->evidence);
		give_up_history(session, &err);
	}
	journal_update_evidence(&session->journal, test);
}

static void point_at_changes(struct session *session, struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	bool edited = test->file && repository_change_touches(session->repository, test->file, 0);
	bool on_line = cause->file && cause->line > 0 &&
		       repository_change_touches(session->repository, cause->file, cause->line);

	if (!test->evidence || (!edited && !on_line))
		return;
	test->evidence->file_edited = edited;
	test->evidence->cause_on_changed_line = on_line;
	journal_update_evidence(&session->journal, test);
}

/* No shard holds all the tests, so the first goes by the listing. */
static void add_vanished(struct suite_run *suite, struct history_view *view)
{
	struct strvec names = {0};

	VEC_EACH (test, &suite->sides[TREE_CHANGE].listing.tests)
		strvec_push_owned(&names, selection_name(test->name));
	history_add_vanished(view, (const char *const *)names.items, names.len,
			     suite->session->run);
	strvec_release(&names);
}

static void compare_suite(struct suite_run *suite)
{
	struct session *session = suite->session;
	struct history_view *view = view_of(suite);

	if (!view || !suite->sides[TREE_CHANGE].opened)
		return;
	session->run->suites.items[suite->id].used_gpu_on_trunk = history_used_gpu(view);
	journal_update_suite(&session->journal, suite->id);
	history_add_differences(view, session->run);
	if (session->run->facts.shard == 1 && !session->run->suites.items[suite->id].filtered)
		add_vanished(suite, view);
}

static void close_history(struct session *session)
{
	VEC_EACH (suite, &session->suites) {
		history_view_free((*suite)->history);
		(*suite)->history = NULL;
	}
	history_close(session->history);
	session->history = NULL;
}

static void store_run(struct session *session)
{
	struct error err;

	close_history(session);
	if (history_open(&session->history, session->history_path, true, &err) ||
	    history_record(session->history, session->run, &err))
		run_add_note(session->run, NOTE_DISTRUST, "the run was not recorded: %s",
			     err.message);
}

void recall_conclude(struct session *session)
{
	struct run *run = session->run;

	if (session->failed || session->history || session->options->record)
		judge_run(run);
	if (session->failed) {
		run->facts.revision.dirty = repository_is_dirty(session->repository);
		journal_update_facts(&session->journal);
		VEC_EACH (test, &run->tests)
			if ((*test)->judgement)
				point_at_changes(session, *test);
	}
	if (!session->stopping && !run->differences.len)
		VEC_EACH (suite, &session->suites)
			compare_suite(*suite);
	if (session->options->record && session->history_path && !session->failed_itself)
		store_run(session);
}

void recall_release(struct session *session)
{
	close_history(session);
	strvec_release(&session->ancestors);
	free(session->history_path);
}
