#include "session/state.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/files.h"
#include "base/secrets.h"
#include "frameworks/frameworks.h"
#include "session/opaque.h"
#include "session/recall.h"
#include "session/servers.h"
#include "session/target.h"

static int check_program(const struct command *command, struct error *err)
{
	char *program = command_find_program(command, err);
	int rc = program ? 0 : -1;

	free(program);
	return rc;
}

static int add_suite(struct session *session, const struct suite_config *config, struct error *err)
{
	struct suite_run *suite = xcalloc(1, sizeof(*suite));
	struct launcher launcher;
	struct command inner;

	*suite = (struct suite_run){
		.session = session, .id = (int)session->suites.len, .config = config};
	suite->sides[TREE_CHANGE] = (struct target){.suite = suite, .tree = TREE_CHANGE};
	suite->sides[TREE_TRUNK] = (struct target){.suite = suite, .tree = TREE_TRUNK};
	VEC_PUSH(&session->suites, suite);
	strvec_push_array(&suite->command.argv, config->command.items);
	strvec_push_array(&suite->command.env, session->env.items);
	env_apply(&suite->command.env, &config->env);
	secrets_learn(&suite->command.env);
	suite->command.cwd = path_absolute(config->directory ? config->directory : ".");
	env_set(&suite->command.env, "PWD", suite->command.cwd);
	if (check_program(&suite->command, err))
		return -1;
	command_copy(&inner, &suite->command);
	launcher_split(&inner, &launcher);
	suite->framework = framework_choose(config->framework.text, &inner, err);
	strvec_release(&launcher.words);
	command_release(&inner);
	if (!suite->framework && config->framework.place)
		return error_context(err, "%s", config->framework.place);
	return suite->framework ? 0 : -1;
}

int session_open_repository(const struct session_options *options, struct repository **repository,
			    struct revision *revision, struct error *err)
{
	struct baseline_query query = {.base = options->base ? options->base
							     : options->config->base,
				       .base_is_configured = !options->base,
				       .head = options->head,
				       .ci = options->ci,
				       .on_trunk = options->record};

	return repository_open(repository, ".", &query, revision, err);
}

static int check_tool(struct session *session, struct error *err)
{
	enum tool tool = session->options->method.tool;

	if (tool != TOOL_NONE && tool != TOOL_PROBE && toolbox_lacks(session_tools(session), tool))
		return error_set(err, ERR_USAGE, "%s", toolbox_lacks(session_tools(session), tool));
	return 0;
}

/* When culprit itself is run by a test, the outer one's agents must not speak for ours. */
static void forget_outer_runner(struct strvec *env)
{
	for (size_t at = env->len; at-- > 0;)
		if (string_starts(env->items[at], "CULPRIT_FENCE") ||
		    string_starts(env->items[at], "CULPRIT_TEST="))
			strvec_remove(env, at);
}

int session_new(struct session **out, const struct session_options *options, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));
	int rc;

	*session = (struct session){
		.options = options, .began = clock_now(), .cpus = usable_cpus(), .journal.fd = -1};
	env_inherit(&session->env);
	ci_remove_tokens(&session->env);
	forget_outer_runner(&session->env);
	env_apply(&session->env, &options->config->env);
	rc = stacks_load(&session->stacks, options->config->stacks, err);
	for (size_t i = 0; rc == 0 && i < options->suites.len; i++)
		rc = add_suite(session, options->suites.items[i], err);
	if (rc || check_tool(session, err) ||
	    session_open_repository(options, &session->repository, &session->revision, err)) {
		session_free(session);
		return -1;
	}
	*out = session;
	return 0;
}

static void suite_free(struct suite_run *suite)
{
	target_close(&suite->sides[TREE_CHANGE]);
	target_close(&suite->sides[TREE_TRUNK]);
	opaque_release(suite);
	queue_release(&suite->queue);
	command_release(&suite->command);
	VEC_RELEASE(&suite->entries);
	free(suite->test_of);
	free(suite);
}

void session_free(struct session *session)
{
	if (!session)
		return;
	recall_release(session);
	VEC_EACH (suite, &session->suites)
		suite_free(*suite);
	VEC_EACH (process, &session->lingering)
		process_free(*process);
	VEC_RELEASE(&session->lingering);
	VEC_EACH (log, &session->logs) {
		log_close(*log);
		free(*log);
	}
	if (session->triage)
		triage_free(session->triage);
	if (session->monitor)
		monitor_free(session->monitor);
	if (session->worktree.path)
		worktree_release(&session->worktree);
	if (session->stacks)
		stacks_free(session->stacks);
	scratch_release(&session->scratch);
	repository_free(session->repository);
	toolbox_release(&session->tools);
	shape_release(&revision_shape, &session->revision);
	loop_release(&session->loop);
	strvec_release(&session->env);
	VEC_RELEASE(&session->suites);
	VEC_RELEASE(&session->logs);
	VEC_RELEASE(&session->workers);
	VEC_RELEASE(&session->jobs);
	VEC_RELEASE(&session->held);
	VEC_RELEASE(&session->listed_of);
	VEC_RELEASE(&session->holder_of);
	VEC_RELEASE(&session->retired_gpus);
	free(session);
}
