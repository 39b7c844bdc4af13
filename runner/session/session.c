#include "session/state.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/secrets.h"
#include "exec/launcher.h"
#include "frameworks/frameworks.h"

static int check_program(const struct command *command, struct error *err)
{
	char *program = command_find_program(command, err);
	int rc = program ? 0 : -1;

	free(program);
	return rc;
}

static void choose_limits(const struct session_options *options, struct suite_spec *suite)
{
	int jobs[] = {options->jobs, suite->config->jobs, options->config->jobs};
	double timeouts[] = {options->timeout, suite->config->timeout, options->config->timeout,
			     suite->opaque ? 0 : DEFAULT_TIMEOUT_SECONDS};

	for (size_t i = 0; i < COUNT_OF(jobs) && !suite->jobs; i++)
		suite->jobs = jobs[i];
	for (size_t i = 0; i < COUNT_OF(timeouts) && suite->timeout <= 0; i++)
		suite->timeout = timeouts[i];
}

static void learn_secrets(const struct suite_spec *suite)
{
	const char *scripts[] = {suite->config->rerun, suite->common->build};
	struct strvec words = {0};

	for (size_t i = 0; i < COUNT_OF(scripts); i++)
		if (scripts[i])
			strvec_push(&words, scripts[i]);
	secrets_learn_words(&words);
	secrets_learn_words(&suite->command.argv);
	secrets_learn(&suite->command.env);
	strvec_release(&words);
}

/* A sanitizer follows only the processes that it started. Repeats apply theirs to one test. */
static bool can_take_over(const struct session_options *options, const struct suite_config *suite)
{
	if (options->repeat)
		return !suite->junit.len && !suite->rerun;
	return !tool_is_sanitizer(options->method.tool);
}

static int add_suite(struct session *session, const struct suite_config *config, struct error *err)
{
	struct suite_spec *suite = xcalloc(1, sizeof(*suite));
	struct launcher launcher;
	struct command inner;

	*suite = (struct suite_spec){(int)session->suites.len, config, session->options->config};
	VEC_PUSH(&session->suites, suite);
	strvec_push_array(&suite->command.argv, config->command.items);
	strvec_push_array(&suite->command.env, session->env.items);
	env_apply(&suite->command.env, &config->env);
	learn_secrets(suite);
	suite->command.cwd = path_absolute(config->directory ? config->directory : ".");
	env_set(&suite->command.env, "PWD", suite->command.cwd);
	if (check_program(&suite->command, err))
		return -1;
	command_copy(&inner, &suite->command);
	launcher_split(&inner, &launcher);
	suite->framework =
		framework_choose(&suite->common->runners, config->framework.text, &inner, err);
	/* Declared JUnit files name the tests, and the history knows them by those names. */
	if (!config->framework.text && config->junit.len && !suite->framework->recognises)
		suite->framework = &command_framework;
	/* Behind a wrapper there may be any number of them. */
	if (suite->framework == &pytest_framework && !pytest_framework.recognises(&inner) &&
	    can_take_over(session->options, config) && !session->options->repeat &&
	    !session->options->lists)
		suite->framework = &command_framework;
	strvec_release(&launcher.words);
	command_release(&inner);
	suite->opaque = suite->framework == &command_framework;
	suite->takes_over = suite->opaque &&
			    !string_equals(config->framework.text, command_framework.name) &&
			    can_take_over(session->options, config);
	choose_limits(session->options, suite);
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
	struct toolbox tools;
	const char *lack;

	if (tool == TOOL_NONE || tool == TOOL_PROBE)
		return 0;
	toolbox_find(&tools, &session->suites.items[0]->command.env);
	lack = toolbox_lacks(&tools, tool);
	toolbox_release(&tools);
	return lack ? error_set(err, ERR_USAGE, "%s", lack) : 0;
}

/* When culprit itself is run by a test, the outer one's agents must not speak for ours. */
static void forget_outer_runner(struct strvec *env)
{
	for (size_t at = env->len; at-- > 0;)
		if (string_starts(env->items[at], "CULPRIT_FENCE") ||
		    string_starts(env->items[at], "CULPRIT_TAKEOVER=") ||
		    string_starts(env->items[at], "CULPRIT_TEST="))
			strvec_remove(env, at);
}

int session_new(struct session **out, const struct session_options *options, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));
	int rc;

	*session = (struct session){.options = options, .began = clock_now(), .journal.fd = -1};
	env_inherit(&session->env);
	ci_remove_tokens(&session->env);
	forget_outer_runner(&session->env);
	strvec_push_array(&session->job_env, session->env.items);
	env_apply(&session->env, &options->config->env);
	rc = stacks_load(&session->stacks, options->config->stacks, err);
	for (size_t i = 0; rc == 0 && i < options->suites.len; i++)
		rc = add_suite(session, options->suites.items[i], err);
	if (rc || check_tool(session, err) ||
	    session_open_repository(options, &session->repository, &session->revision, err)) {
		session_free(session);
		return -1;
	}
	session->history = (struct trunk_history){options, session->repository, &session->journal};
	*out = session;
	return 0;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	trunk_history_release(&session->history);
	plan_free(session->plan);
	executor_free(session->executor);
	VEC_EACH (suite, &session->suites) {
		command_release(&(*suite)->command);
		free(*suite);
	}
	VEC_RELEASE(&session->suites);
	if (session->stacks)
		stacks_free(session->stacks);
	repository_free(session->repository);
	shape_release(&revision_shape, &session->revision);
	free(session->file_list);
	strvec_release(&session->near_filter);
	strvec_release(&session->env);
	strvec_release(&session->job_env);
	free(session);
}
