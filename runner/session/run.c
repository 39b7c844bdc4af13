/* What comes before and after the loop, for a run, a listing and a plain command. */
#include "session/state.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/watch/record.h"
#include "model/folder.h"
#include "session/facts.h"
#include "session/file_list.h"
#include "session/fingerprint.h"
#include "session/selection.h"

#include <malloc.h>

static const char *build_command(const struct session_options *options)
{
	return options->build ? options->build : options->config->build;
}

/* A Python suite may need no build, and a script may start one. */
static bool can_run_trunk(const struct session *session)
{
	bool can = build_command(session->options);

	VEC_EACH (suite, &session->suites)
		can |= (*suite)->framework->fed || (*suite)->takes_over;
	return can && !session->options->no_trunk && session->run->facts.revision.base;
}

static void make_plan(struct session *session)
{
	const struct session_options *options = session->options;
	struct plan_options wishes = {.budget = options->budget > 0 ? options->budget
								    : options->config->budget,
				      .fail_fast = options->fail_fast,
				      .live_trunk = can_run_trunk(session),
				      .has_build = build_command(options),
				      .blames = can_run_trunk(session),
				      .build = options->build,
				      .stops_at = session_stops_at(session),
				      .list_only = !session->folder};

	if (options->repeat) {
		session->repeat = *options->repeat;
		session->repeat.method = options->method;
		wishes.repeat = &session->repeat;
	}
	session->plan = plan_new(session->run, &wishes);
	VEC_EACH (suite, &session->suites)
		plan_hear(session->plan, &(struct news){NEWS_SUITE_FOUND, .suite = *suite});
}

/* A lone script runs whatever the filters say, for the sake of the suites that it may start. */
static bool ran_unasked(const struct session *session)
{
	const struct run *run = session->run;

	return session->suites.items[0]->takes_over && !session->options->repeat &&
	       run->tests.len == 1 && test_first_attempt(run->tests.items[0]) &&
	       test_first_attempt(run->tests.items[0])->ending == ENDING_PASSED &&
	       !filters_take(session->options, run->tests.items[0]->name);
}

static void check_selection(struct session *session)
{
	bool unasked = ran_unasked(session);
	struct error err;
	int listed = 0;
	char *hint;

	VEC_EACH (suite, &session->run->suites)
		listed += suite->listed;
	if (listed > unasked || plan_status(session->plan).stopping)
		return;
	hint = filters_hint(session);
	error_format(&err, ERR_USAGE,
		     "the filters leave no test to run; a pattern must match a whole name, as "
		     "culprit list prints it%s",
		     hint);
	free(hint);
	if (!session->run->tests.len || unasked)
		plan_stop(session->plan, &err);
	VEC_EACH (suite, &session->run->suites)
		if (suite->filtered && !session->options->repeat)
			run_add_passing_note(session->run, "%s", err.message);
}

struct host_options session_host_options(const struct session *session)
{
	const struct session_options *options = session->options;

	return (struct host_options){
		.stacks = session->stacks,
		.revision = &session->revision,
		.tree = {.revision = &session->revision,
			 .config = options->config,
			 .stacks = session->stacks,
			 .env = &session->job_env,
			 .build = options->build,
			 .variant = options->variant ? options->variant : options->config->variant,
			 .leg = options->ci->leg},
		.suite_env = &session->suites.items[0]->command.env,
		.timeout = options->timeout,
		.folder = session->folder,
		.began = session->began,
		.grace = options->config->grace,
		.pulse = {session->file_list, file_list_describe_all, session},
		.finds_leftovers =
			session->folder && session->run && !session->run->facts.no_reruns,
		.share_process = options->share_process || options->config->share_process};
}

/* The journal says the second, and its own birth says when in that, unless it was copied. */
static int64_t first_beginning(const struct session *session)
{
	int64_t second = 1000000000, earliest = session->run->facts.started_at * second;
	char *journal = path_join(session->folder, JOURNAL_NAME);
	int64_t born = link_state(journal).born;

	free(journal);
	return born > earliest && born < earliest + second ? born : earliest;
}

static void work(struct session *session)
{
	struct host_options host = session_host_options(session);
	struct error err;

	/* Otherwise the large tables that we free stay resident. */
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	mallopt(M_ARENA_MAX, 1);
	host.resumes = session->run->attempt_count ? first_beginning(session) : 0;
	make_plan(session);
	if (journal_flush(&session->journal, &err) || executor_new(&session->executor, &host, &err))
		plan_stop(session->plan, &err);
	else
		session_loop(session);
	check_selection(session);
}

static int take_error(const struct session *session, struct error *err)
{
	const struct error *own = plan_status(session->plan).error;

	if (own)
		*err = *own;
	return own ? -1 : 0;
}

static void note_missing_tools(struct session *session)
{
	const struct repeat_options *repeat = session->options->repeat;
	unsigned missed = plan_missed_tools(session->plan);
	const char *lack;

	for (enum tool tool = TOOL_NONE + 1; tool < TOOLS; tool++)
		if (missed & 1U << tool &&
		    (lack = toolbox_lacks(executor_tools(session->executor), tool)))
			run_add_note(session->run, NOTE_WARNING, "%s", lack);
	if (repeat && repeat->shift_layout && session->run->facts.platform.gpu &&
	    (lack = toolbox_lacks(executor_tools(session->executor), TOOL_PROBE)))
		run_add_note(session->run, NOTE_WARNING, "GPU allocations do not move: %s", lack);
}

static int conclude(struct session *session, struct error *err)
{
	struct plan_status status = plan_status(session->plan);
	struct run_end end = plan_figures(session->plan);

	for (size_t id = 0; id < session->run->suites.len; id++)
		if (session->run->suites.items[id].started_by)
			journal_update_suite(&session->journal, (int)id);
	end.signal = interrupt_signal();
	if (status.stopping && !status.error && !end.signal) {
		end.budget_spent = true;
		run_add_passing_warning(session->run, "the run stopped at its deadline");
	}
	if (session->executor) {
		executor_tell_interruptions(session->executor, session->run);
		note_missing_tools(session);
	}
	if (session->executor && !session->options->repeat)
		trunk_history_conclude(&session->history, &status);
	if (status.error)
		run_add_passing_note(session->run, "%s", status.error->message);
	end.duration = clock_now() - session->began;
	journal_end(&session->journal, end);
	if (journal_close(&session->journal, err) == 0 || status.error)
		return take_error(session, err);
	run_add_passing_note(session->run, "%s", err->message);
	return -1;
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
	if (session->run->facts.edits && !session->options->is_task)
		session->file_list = file_list_path(session);
	file_list_save(session, false);
	work(session);
	file_list_save(session, plan_status(session->plan).stopping);
	return conclude(session, err);
}

char *session_change_since(struct session *session, const char *folder, const struct run *run)
{
	const char *fact = facts_difference(session, run);

	session->folder = folder;
	return fact ? xasprintf("the %s", fact) : fingerprint_change(session, run);
}

int session_list(struct session *session, struct results *results, struct error *err)
{
	facts_begin(session, results);
	work(session);
	journal_close(&session->journal, NULL);
	return take_error(session, err);
}

int session_plain_command(struct session *session, const char *cache_dir, struct command *out,
			  struct error *err)
{
	struct results results = {0};
	struct intvec tests = {0};
	int rc = session_list(session, &results, err);

	if (rc == 0 && plan_status(session->plan).stopping)
		rc = error_set(err, ERR_SYSTEM, "interrupted");
	if (rc == 0)
		rc = executor_plain_command(session->executor,
					    plan_repeated_tests(session->plan, &tests)->spec,
					    &tests, session->options->method, cache_dir, out, err);
	VEC_RELEASE(&tests);
	results_release(&results);
	return rc;
}
