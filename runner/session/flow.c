/* The order of things in a session. */
#include "session/state.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "exec/strays.h"
#include "session/dispatch.h"
#include "session/entries.h"
#include "session/facts.h"
#include "session/first_pass.h"
#include "session/gpus.h"
#include "session/recall.h"
#include "session/repeat.h"
#include "session/reruns.h"

#include <malloc.h>

static int start_machinery(struct session *session, struct error *err)
{
	/* Otherwise glibc raises the threshold, and the large tables that we free stay resident. */
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	interrupt_watch();
	strays_adopt();
	if (monitor_start(&session->monitor, &session->suites.items[0]->command.env, err))
		return -1;
	recall_open(session);
	return scratch_create(&session->scratch, err);
}

static void note_suite_left_out(struct suite_run *suite)
{
	run_add_passing_note(suite->session->run, "the run stopped before the suite %s",
			     suite->config->name);
}

static void wait_for_workers(struct session *session)
{
	while (session->workers.len || session->held.len)
		session_step(session);
}

static void run_suites(struct session *session)
{
	struct error err;

	session->triage = triage_new(session->run);
	VEC_EACH (suite, &session->suites) {
		/* Listing blocks, and a worker that nobody listens to would stall. */
		wait_for_workers(session);
		if (session_is_stopping(session) || session->first_pass_stopped)
			note_suite_left_out(*suite);
		else if (first_pass_open(*suite, &err))
			session_fail(session, &err);
		else
			first_pass_run(*suite);
	}
	reruns_drain(session);
	VEC_EACH (suite, &session->suites)
		first_pass_conclude(*suite);
	servers_stop(session);
	reruns_drain(session);
	reruns_end(session);
}

/* The suite that holds the repeat plan's test. */
static struct suite_run *open_repeated_suite(struct session *session, struct error *err)
{
	VEC_EACH (suite, &session->suites) {
		if (first_pass_open(*suite, err))
			return NULL;
		if ((*suite)->queue.pending || suite == VEC_LAST(&session->suites))
			return *suite;
	}
	return NULL;
}

static void run_repeats(struct session *session)
{
	struct error err;
	struct suite_run *suite = open_repeated_suite(session, &err);

	if (!suite || repeats_begin(suite, &err))
		session_fail(session, &err);
	while (dispatch(session))
		session_step(session);
	repeats_end(session);
}

static void check_selection(struct session *session)
{
	struct error err;
	int listed = 0;

	VEC_EACH (suite, &session->run->suites)
		listed += suite->listed;
	if (listed || session->stopping)
		return;
	error_format(&err, ERR_USAGE, "the filters leave no test to run");
	if (!session->run->tests.len)
		session_fail(session, &err);
	VEC_EACH (suite, &session->run->suites)
		if (suite->filtered && !session->options->repeat)
			run_add_passing_note(session->run, "%s", err.message);
}

static void drop_waiting_jobs(struct session *session)
{
	VEC_EACH (job, &session->jobs)
		VEC_RELEASE(&job->request.conditions.after);
	session->jobs.len = 0;
}

static int conclude(struct session *session, struct error *err)
{
	if (session->monitor) {
		servers_stop(session);
		gpus_await(session);
	}
	drop_waiting_jobs(session);
	session->end.signal = interrupt_signal();
	if (session->stopping && !session->failed_itself && !session->end.signal) {
		session->end.budget_spent = true;
		run_add_note(session->run, NOTE_WARNING, "the run stopped at its deadline");
	}
	if (session->monitor && !session->options->repeat)
		recall_conclude(session);
	session_flush(session);
	if (session->failed_itself)
		run_add_passing_note(session->run, "%s", session->error.message);
	session->end.duration = session_clock(session);
	journal_end(&session->journal, session->end);
	if (journal_close(&session->journal, err) && !session->failed_itself) {
		session_fail(session, err);
		run_add_passing_note(session->run, "%s", err->message);
	}
	if (session->failed_itself)
		*err = session->error;
	return session->failed_itself ? -1 : 0;
}

int session_run(struct session *session, const char *folder, struct results *results, bool resume,
		struct error *err)
{
	char *path = path_join(folder, JOURNAL_NAME);
	int rc = journal_open(&session->journal, path, err);

	free(path);
	session->folder = folder;
	if (rc || (resume && facts_resume(session, results, err))) {
		journal_close(&session->journal, NULL);
		return -1;
	}
	if (!resume)
		facts_begin(session, results);
	session_flush(session);
	if (start_machinery(session, err))
		session_fail(session, err);
	else if (session->options->repeat)
		run_repeats(session);
	else
		run_suites(session);
	check_selection(session);
	return conclude(session, err);
}

int session_list(struct session *session, struct results *results, struct error *err)
{
	int rc;

	facts_begin(session, results);
	rc = start_machinery(session, err);
	for (size_t i = 0; rc == 0 && i < session->suites.len; i++)
		rc = first_pass_open(session->suites.items[i], err);
	check_selection(session);
	if (rc == 0 && session->failed_itself) {
		*err = session->error;
		rc = -1;
	}
	if (session->monitor)
		servers_stop(session);
	journal_close(&session->journal, NULL);
	return rc;
}

static int make_plain_command(struct suite_run *suite, struct command *out, struct error *err)
{
	struct session *session = suite->session;
	struct target *target = &suite->sides[TREE_CHANGE];
	struct intvec tests = {0};
	int rc = repeats_find_tests(suite, &tests, err);

	if (rc == 0 && session->listed_of.items[*VEC_LAST(&tests)] == UNLISTED)
		tests.len--;
	VEC_EACH (test, &tests)
		*test = session->listed_of.items[*test];
	if (rc == 0) {
		command_copy(out, &target->command);
		if (suite->framework->plain_command && tests.len)
			suite->framework->plain_command(target->plugin, &target->listing, &tests,
							out);
		launcher_prepend(&target->launcher, out);
	}
	VEC_RELEASE(&tests);
	return rc;
}

int session_plain_command(struct session *session, const char *cache_dir, struct command *out,
			  struct error *err)
{
	struct results results = {0};
	struct suite_run *suite;
	int rc = -1;

	facts_begin(session, &results);
	if (start_machinery(session, err) == 0 && (suite = open_repeated_suite(session, err)))
		rc = make_plain_command(suite, out, err);
	if (rc == 0)
		rc = method_apply(session, session->options->method, cache_dir, out, err);
	if (session->monitor)
		servers_stop(session);
	journal_close(&session->journal, NULL);
	results_release(&results);
	return rc;
}
