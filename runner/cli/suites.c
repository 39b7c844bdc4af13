#include "cli/suites.h"

#include "base/files.h"
#include "base/text.h"
#include "history/durations.h"

enum {
	MOST_JOBS = 4096,
	MOST_SHARDS = 100000
};

const char *const sanitizer_names[] = {"memcheck", "racecheck", "initcheck", "synccheck", NULL};

int parse_jobs(const char *text, int *jobs, struct error *err)
{
	*jobs = string_equals(text, "auto") ? JOBS_AUTO : 0;
	if (!text || *jobs || (string_to_int(text, jobs) && *jobs >= 1 && *jobs <= MOST_JOBS))
		return 0;
	return error_set(err, ERR_USAGE, "-j is '%s', expected auto or a number from 1 to %d", text,
			 MOST_JOBS);
}

void method_add_tool(struct method *method, const char *name)
{
	if (!name)
		return;
	method->tool = (enum tool)MAX(string_index(tool_names, name), 0);
	method->switches |= instruments[method->tool].needs;
}

static const struct suite_config *configured_suite(const struct config *config, const char *name)
{
	VEC_EACH (suite, &config->suites)
		if (string_equals(suite->name, name))
			return suite;
	return NULL;
}

/* History is keyed by it, so it must not depend on where the checkout or the interpreter is. */
static char *default_name(const struct strvec *command)
{
	static const char *const interpreters[] = {"python", "pypy",    "sh",       "bash",
						   "mpirun", "mpiexec", "torchrun", "env"};
	bool interpreted = false;

	for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
		const char *rest = string_after(path_name(command->items[0]), interpreters[i]);

		interpreted |= rest && !rest[strspn(rest, "0123456789.")];
	}
	for (size_t i = 1; interpreted && i < command->len; i++) {
		const char *word = command->items[i];

		if (string_equals(word, "-m") && command->items[i + 1])
			return xstrdup(command->items[i + 1]);
		if (string_equals(word, "-c"))
			break;
		if (word[0] != '-' && file_exists(word) && !dir_exists(word) &&
		    !string_starts(path_name(word), "python"))
			return xstrdup(path_name(word));
	}
	return xstrdup(path_name(command->items[0]));
}

static bool is_assignment(const char *word)
{
	size_t name =
		strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789");

	return name && word[name] == '=' && (*word < '0' || *word > '9');
}

/* As a shell takes the NAME=value before a command. */
static struct strvec take_assignments(const struct strvec *command, struct strvec *env)
{
	struct strvec rest = *command;

	for (; rest.len > 1 && is_assignment(rest.items[0]); rest.items++, rest.len--)
		strvec_push(env, rest.items[0]);
	return rest;
}

static int take_given_suite(struct invocation *invocation, const struct suite_options *options,
			    const struct strvec *command, struct error *err)
{
	struct strvec assignments = {0}, rest;
	const struct suite_config *configured;

	if (options->suites.len > 1)
		return error_set(err, ERR_USAGE, "a command is one suite, so it takes one --suite");
	rest = take_assignments(command, &assignments);
	invocation->given_name =
		options->suites.len ? xstrdup(options->suites.items[0]) : default_name(&rest);
	configured = options->suites.len
			     ? configured_suite(&invocation->config, invocation->given_name)
			     : NULL;
	if (configured)
		invocation->given = *configured;
	invocation->given.name = invocation->given_name;
	invocation->given.command = rest;
	strvec_push_array(&invocation->given_env, invocation->given.env.items);
	env_apply(&invocation->given_env, &assignments);
	strvec_release(&assignments);
	invocation->given.env = invocation->given_env;
	invocation->given.directory = NULL;
	if (options->framework)
		invocation->given.framework.text = (char *)options->framework;
	VEC_PUSH(&invocation->session.suites, &invocation->given);
	return 0;
}

static int unknown_suite(const struct config *config, const char *name, struct error *err)
{
	struct strvec names = {0};
	struct buf listed = {0};

	VEC_EACH (suite, &config->suites)
		strvec_push(&names, suite->name);
	strvec_join(&names, ", ", &listed);
	error_format(err, ERR_USAGE, "%s has no suite named %s; it has %s", config->path, name,
		     buf_string(&listed));
	strvec_release(&names);
	buf_release(&listed);
	return -1;
}

static int take_configured_suites(struct invocation *invocation,
				  const struct suite_options *options, struct error *err)
{
	const struct config *config = &invocation->config;

	if (!config->suites.len)
		return error_set(err, ERR_USAGE,
				 "nothing to run: give a command after --, or list suites in %s",
				 config->path ? config->path
					      : CONFIG_NAME " (culprit init writes one)");
	if (options->framework)
		return error_set(err, ERR_USAGE, "--framework needs a command after --");
	VEC_EACH (name, &options->suites)
		if (!configured_suite(config, *name))
			return unknown_suite(config, *name, err);
	VEC_EACH (suite, &config->suites)
		if (!options->suites.len || strvec_contains(&options->suites, suite->name))
			VEC_PUSH(&invocation->session.suites, suite);
	return 0;
}

int invocation_open(struct invocation *invocation, const struct suite_options *options,
		    const struct strvec *command, struct error *err)
{
	struct strvec env = {0};

	*invocation = (struct invocation){.session = {.config = &invocation->config,
						      .ci = &invocation->ci,
						      .timeout = options->timeout}};
	env_inherit(&env);
	ci_detect(&invocation->ci, &env);
	strvec_release(&env);
	if (config_load(&invocation->config, options->config, err))
		return -1;
	if (command->len)
		return take_given_suite(invocation, options, command, err);
	return take_configured_suites(invocation, options, err);
}

int invocation_filter(struct invocation *invocation, const struct filter_options *options,
		      struct error *err)
{
	struct session_options *session = &invocation->session;
	const char *slash = options->shard ? strchr(options->shard, '/') : NULL;
	char *index = slash ? xstrndup(options->shard, (size_t)(slash - options->shard)) : NULL;
	bool valid = slash && string_to_int(index, &session->shard) &&
		     string_to_int(slash + 1, &session->shards) && session->shard >= 1 &&
		     session->shard <= session->shards && session->shards <= MOST_SHARDS;

	free(index);
	session->filters = &options->filters;
	session->excludes = &options->excludes;
	session->history = options->history;
	if (options->shard && !valid)
		return error_set(err, ERR_USAGE, "--shard is '%s', expected I/N with I from 1 to N",
				 options->shard);
	if (options->plan && !(invocation->durations = durations_read(options->plan, err)))
		return -1;
	session->durations = invocation->durations;
	return 0;
}

void invocation_release(struct invocation *invocation)
{
	VEC_RELEASE(&invocation->session.suites);
	config_release(&invocation->config);
	ci_release(&invocation->ci);
	strvec_release(&invocation->given_env);
	free(invocation->given_name);
	json_decref(invocation->durations);
}
