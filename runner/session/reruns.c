#include "session/reruns.h"

#include "base/clock.h"
#include "session/dispatch.h"
#include "session/gpus.h"
#include "session/target.h"
#include "tree/installs.h"
#include "verdict/judge.h"

#define LEAST_BUDGET_SECONDS 120.0
#define BUDGET_SHARE_OF_RUN 0.25

static const char *build_command(const struct session *session)
{
	return session->options->build ? session->options->build : session->options->config->build;
}

/* Reruns that overlap the first pass delay nothing much, so the clock starts when that ends. */
static bool budget_is_spent(const struct session *session)
{
	double budget = session->options->budget > 0 ? session->options->budget
						     : session->options->config->budget;

	if (session->first_pass_ended == 0)
		return false;
	if (budget <= 0)
		budget = MAX(LEAST_BUDGET_SECONDS, BUDGET_SHARE_OF_RUN * session->end.first_pass);
	return session->inquired + clock_now() - session->first_pass_ended >
	       budget + session->end.trunk_build;
}

void reruns_drain(struct session *session)
{
	if (session->first_pass_ended == 0) {
		session->first_pass_ended = clock_now();
		session->end.first_pass = session_clock(session) - session->inquired;
	}
	while (dispatch(session))
		session_step(session);
}

bool reruns_excuse_all(struct suite_run *suite)
{
	struct session *session = suite->session;
	bool excused;

	reruns_drain(session);
	judge_run(session->run);
	excused = !budget_is_spent(session);
	VEC_EACH (test, &session->run->tests)
		if ((*test)->suite == suite->id && (*test)->judgement)
			excused &= !verdict_blocks((*test)->judgement->verdict);
	session->inquired += clock_now() - session->first_pass_ended;
	session->first_pass_ended = 0;
	return excused;
}

static struct resources resources_of(struct session *session)
{
	struct resources resources = {.first_pass_done = session->first_pass_ended > 0,
				      .budget_spent = budget_is_spent(session),
				      .gpu = gpus_capacity(session).gpus > 0,
				      .workers = 1};

	resources.trunk = build_command(session) && session->run->facts.revision.base &&
			  (!session->trunk_tried || session->worktree.path);
	for (enum tool tool = TOOL_PROBE; tool <= TOOL_FILL_NAN; tool++)
		resources.tools |= toolbox_lacks(session_tools(session), tool) ? 0 : 1U << tool;
	VEC_EACH (suite, &session->suites)
		resources.workers =
			MAX(resources.workers,
			    (*suite)->jobs == JOBS_AUTO ? session->cpus : (*suite)->jobs);
	return resources;
}

bool reruns_next(struct session *session, struct job *job)
{
	struct resources resources;
	const struct test *test;
	const struct attempt *first;

	if (!session->triage || !session->failed)
		return false;
	resources = resources_of(session);
	session->end.budget_spent |= resources.budget_spent;
	*job = (struct job){0};
	if (!triage_next(session->triage, &resources, &job->request))
		return false;
	test = session->run->tests.items[job->request.test];
	first = test_first_attempt(test);
	job->suite = session->suites.items[test->suite];
	job->exclusive = first && first->cause && first->cause->kind == KIND_GPU_OOM;
	return true;
}

static void note_trunk_problem(struct session *session, const char *problem)
{
	/* Being stopped says nothing of trunk, and a resumed run tries again. */
	if (session_is_stopping(session))
		return;
	string_replace(&session->run->facts.trunk_problem, note_text(span_of(problem)));
	journal_update_facts(&session->journal);
	run_add_note(session->run, NOTE_WARNING, "%s", problem);
}

static void build_trunk(struct session *session)
{
	struct heartbeat heartbeat = {session, "building trunk"};
	struct command_options options = session_heartbeat(&heartbeat);
	double began = clock_now();
	struct error err;

	session->trunk_tried = true;
	if (worktree_prepare(&session->worktree, &session->run->facts.revision,
			     build_command(session), &session->env, &options, &err)) {
		session->worktree = (struct worktree){0};
		note_trunk_problem(session, err.message);
	}
	session->end.trunk_build += clock_now() - began;
}

static void open_on_trunk(struct suite_run *suite)
{
	struct session *session = suite->session;
	struct target *target = &suite->sides[TREE_TRUNK];
	struct command mapped;
	struct buf output = {0};
	struct error err;

	target->tried = true;
	if (!session->worktree.path) {
		target->problem = xstrdup(session->run->facts.trunk_problem);
		return;
	}
	command_copy(&mapped, &suite->command);
	if (worktree_map_command(&session->worktree, &session->run->facts.revision, &mapped,
				 &err) ||
	    target_list(target, &mapped, &output, &err)) {
		target->problem = xasprintf("%s cannot be run on trunk: %s", suite->config->name,
					    err.message);
		note_trunk_problem(session, target->problem);
	}
	command_release(&mapped);
	buf_release(&output);
}

bool reruns_ready_side(const struct job *job)
{
	struct session *session = job->suite->session;

	if (job->suite->sides[job->request.conditions.tree].tried)
		return true;
	/* Both block, and a worker that nobody listens to would stall. */
	if (session->workers.len || session->held.len || session->stopping)
		return false;
	if (!session->trunk_tried)
		build_trunk(session);
	if (!session_is_stopping(session))
		open_on_trunk(job->suite);
	return !session->stopping;
}

/* The first unchanged and the first diagnostic rerun of a test always get to finish. */
static bool can_do_without(const struct worker *worker)
{
	const struct request *request = &worker->job.request;

	if (request->conditions.tree == TREE_TRUNK || request->purpose == PURPOSE_REPLAY ||
	    request->purpose == PURPOSE_COLD_CACHE)
		return true;
	EACH_ATTEMPT (attempt, worker->session->run->tests.items[request->test])
		if (attempt->purpose == request->purpose && !attempt->displaced)
			return true;
	return false;
}

void reruns_tick(struct session *session)
{
	if (!session->triage || !budget_is_spent(session))
		return;
	VEC_EACH (worker, &session->workers)
		if ((*worker)->job.request.purpose != PURPOSE_FIRST && can_do_without(*worker))
			worker_cancel(*worker);
}

/* Also when nothing was built this time: what an earlier run installed is still being tested. */
static void distrust_if_trunk_is_installed(struct session *session)
{
	char *record = NULL;

	for (size_t i = 0; !record && i < session->suites.len; i++)
		record = trunk_install_find(&session->suites.items[i]->command);
	if (record)
		run_add_note(session->run, NOTE_DISTRUST,
			     "trunk's build has installed itself over the change (see %s); "
			     "install the change again, and make the build command build in place",
			     record);
	free(record);
}

void reruns_end(struct session *session)
{
	unsigned missed = session->triage ? triage_missed_tools(session->triage) : 0;

	distrust_if_trunk_is_installed(session);
	for (enum tool tool = TOOL_PROBE; tool <= TOOL_FILL_NAN; tool++)
		if (missed & 1U << tool && toolbox_lacks(session_tools(session), tool))
			run_add_note(session->run, NOTE_WARNING, "%s",
				     toolbox_lacks(session_tools(session), tool));
}
