#include "session/first_pass.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "base/text.h"
#include "session/dispatch.h"
#include "session/entries.h"
#include "session/record.h"
#include "session/reruns.h"
#include "session/selection.h"
#include "session/target.h"

static int choose_jobs(const struct suite_run *suite)
{
	const struct session_options *options = suite->session->options;
	int choices[] = {options->jobs, suite->config->jobs, options->config->jobs,
			 suite->sides[TREE_CHANGE].listing.jobs};

	/* Two copies of an unknown program may well use the same files. */
	if (suite_is_opaque(suite) && !options->repeat)
		return 1;
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (choices[i])
			return choices[i];
	return 1;
}

static void take_up_earlier_failures(struct suite_run *suite, size_t known)
{
	for (size_t id = 0; id < known; id++) {
		struct test *test = suite->session->run->tests.items[id];
		const struct attempt *first =
			test->suite == suite->id ? test_first_attempt(test) : NULL;

		if (first && ending_is_failure(first->ending))
			record_failure(suite, test);
	}
}

int first_pass_open(struct suite_run *suite, struct error *err)
{
	struct session *session = suite->session;
	struct target *target = &suite->sides[TREE_CHANGE];
	struct buf output = {0};
	int rc;

	suite->jobs = choose_jobs(suite);
	take_up_earlier_failures(suite, session->resumed_tests);
	rc = target_list(target, &suite->command, &output, err);
	suite->jobs = choose_jobs(suite);
	if (rc && (session_is_stopping(session) || err->kind == ERR_SYSTEM) &&
	    !session->options->repeat) {
		target->problem = xstrdup(err->message);
		if (!session->stopping)
			entry_from_step(suite, SCOPE_COLLECTION, "(listing the tests)",
					err->message, buf_span(&output));
		run_add_passing_note(session->run, "%s has no list of tests: %s",
				     suite->config->name, err->message);
		rc = 0;
	} else if (rc == 0 && !target->listing.tests.len && !suite->entries.len) {
		rc = error_set(err, ERR_USAGE, "%s selects no tests", suite->config->name);
	} else if (rc == 0) {
		/* An error that is excused must not pass for a suite that has run. */
		if (!target->listing.tests.len)
			run_add_passing_note(session->run, "%s has no test that could be collected",
					     suite->config->name);
		rc = selection_make(suite, err);
	}
	buf_release(&output);
	return rc;
}

static void precompile(struct suite_run *suite)
{
	struct session *session = suite->session;
	struct heartbeat heartbeat = {session, "precompiling"};
	struct command_options options = session_heartbeat(&heartbeat);
	struct command command = {.env = suite->command.env, .cwd = suite->command.cwd};
	struct command_result result;
	struct buf account = {0};
	double began = clock_now();
	struct error err;

	strvec_push_each(&command.argv, "sh", "-c", suite->config->precompile);
	if (command_run(&command, &options, NULL, &result, &err) == 0) {
		text_duration(&account, clock_now() - began);
		if (!command_succeeded(&result)) {
			buf_puts(&account, ", and ended with ");
			wait_status_describe(&account, result.wait_status);
			buf_puts(&account, ", which is not a test failure");
		}
		run_add_note(session->run, NOTE_INFO, "%s: precompiling took %s",
			     suite->config->name, account.data);
	}
	buf_release(&account);
	strvec_release(&command.argv);
}

static bool has_first_attempts_left(const struct suite_run *suite)
{
	const struct session *session = suite->session;

	VEC_EACH (worker, &session->workers)
		if ((*worker)->job.request.purpose == PURPOSE_FIRST)
			return true;
	VEC_EACH (job, &session->jobs)
		if (job->request.purpose == PURPOSE_FIRST && !session->stopping)
			return true;
	return session->held.len || (suite->queue.pending && !suite->paused && !session->stopping);
}

static void run_until_paused(struct suite_run *suite)
{
	struct session *session = suite->session;

	session->current = suite->paused ? NULL : suite;
	while (has_first_attempts_left(suite) && dispatch(session))
		session_step(session);
	entries_resolve_suspicions(session);
	session->current = NULL;
}

void first_pass_run(struct suite_run *suite)
{
	struct session *session = suite->session;

	if (suite->config->precompile && suite->queue.pending &&
	    !(session->run->facts.method.switches & SWITCH_NO_CACHE))
		precompile(suite);
	session_is_stopping(session);
	suite->began = clock_now();
	for (run_until_paused(suite); suite->paused; run_until_paused(suite)) {
		suite->paused = false;
		suite->excused = suite->failures;
		if (!reruns_excuse_all(suite))
			record_stop_early(suite);
	}
	VEC_EACH (process, &session->lingering)
		process_free(*process);
	VEC_RELEASE(&session->lingering);
}

static void report_conclusion(struct suite_run *suite, const struct error *err, struct span output)
{
	if (err->kind == ERR_USAGE)
		entry_from_step(suite, SCOPE_PROCESS, "(coverage)", err->message, output);
	else
		run_add_passing_note(suite->session->run, "%s: %s", suite->config->name,
				     err->message);
}

void first_pass_conclude(struct suite_run *suite)
{
	struct session *session = suite->session;
	struct target *target = &suite->sides[TREE_CHANGE];
	struct first_result *results;
	struct buf output = {0};
	struct error err;

	if (!suite->framework->conclude || !suite->test_of)
		return;
	results = xcalloc(target->listing.tests.len, sizeof(*results));
	for (size_t listed = 0; listed < target->listing.tests.len; listed++) {
		int id = suite->test_of[listed];
		const struct attempt *first =
			id < 0 ? NULL : test_first_attempt(session->run->tests.items[id]);

		if (first)
			results[listed] = (struct first_result){first->ending, first->duration,
								first->cause ? first->cause->message
									     : first->note};
	}
	session_flush(session);
	if (suite->framework->conclude(target->plugin, results, &output, &err))
		report_conclusion(suite, &err, buf_span(&output));
	if (output.len && session->options->progress)
		progress_say(session->options->progress, "%.*s",
			     SPAN_ARGS(span_trim(buf_span(&output))));
	buf_release(&output);
	free(results);
}
