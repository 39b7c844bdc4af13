#include "worker/started_suites.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/watch/record.h"
#include "exec/launcher.h"
#include "frameworks/frameworks.h"
#include "frameworks/python.h"
#include "worker/suite_names.h"

#include <sys/stat.h>

/* They only prepare an environment, and the framework that they start will introduce itself. */
static const char *const preparers[] = {"env", "uv", "poetry", "pdm", "pipenv", "pixi", NULL};
/* One rank cannot be run by itself, and a tool follows only the processes that it started. */
static const char *const ties[] = {"OMPI_COMM_WORLD_RANK",
				   "PMIX_RANK",
				   "PMI_RANK",
				   "TORCHELASTIC_RUN_ID",
				   "CUDA_INJECTION64_PATH",
				   "NV_SANITIZER_INJECTION_PORT_BASE",
				   "VALGRIND_LAUNCHER"};

static bool is_tied_to_its_parent(const struct suite_spec *script, const struct command *command,
				  const struct strvec *added)
{
	const char *preloads = env_get(&command->env, "LD_PRELOAD");

	for (size_t i = 0; i < COUNT_OF(ties); i++) {
		const char *value = env_get(&command->env, ties[i]);

		if (value && !string_equals(value, env_get(&script->command.env, ties[i])) &&
		    !string_equals(value, env_get(added, ties[i])))
			return true;
	}
	return preloads && strstr(preloads, "/vgpreload");
}

static void drop_entries(struct strvec *env, const char *name, const char *agents)
{
	struct span rest = span_of(env_get(env, name)), entry;
	struct buf kept = {0};

	while (span_split(&rest, ':', &entry))
		if (!span_starts(entry, agents))
			buf_printf(&kept, "%s%.*s", kept.len ? ":" : "", SPAN_ARGS(entry));
	if (kept.len)
		env_set(env, name, kept.data);
	else
		env_unset(env, name);
	buf_release(&kept);
}

/* Undoes what we added for the script, unless the script has set it anew. */
static void restore_environment(struct strvec *env, const struct host *host,
				const struct suite_spec *script, const struct strvec *added)
{
	VEC_EACH (entry, added) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		const char *own = env_get(&script->command.env, name);

		if (strvec_contains(env, *entry) && own)
			env_set(env, name, own);
		else if (strvec_contains(env, *entry))
			env_unset(env, name);
		free(name);
	}
	drop_entries(env, "LD_PRELOAD", host->scratch.agents);
	env_unset(env, "CULPRIT_TAKEOVER");
}

/* A program may be started under any name, as by `exec -a`. */
static void name_true_program(pid_t pid, struct command *command)
{
	char *link = xasprintf("/proc/%d/exe", pid), *named = command_find_program(command, NULL);
	struct stat running, found;

	if (stat(link, &running) == 0 &&
	    (!named || stat(named, &found) != 0 || found.st_ino != running.st_ino))
		string_replace(&command->argv.items[0], path_absolute(link));
	free(named);
	free(link);
}

static const struct framework *framework_of(const struct suite_spec *script,
					    const struct introduction *program,
					    const struct command *command)
{
	const struct framework *framework = NULL;
	struct launcher launcher;
	struct command inner;

	command_copy(&inner, command);
	launcher_split(&inner, &launcher);
	if (program->framework || string_index(preparers, path_name(command->argv.items[0])) < 0)
		framework = framework_choose(&script->common->runners, program->framework, &inner,
					     NULL);
	strvec_release(&launcher.words);
	command_release(&inner);
	return framework == &command_framework ? NULL : framework;
}

static char *unused_name(const struct started_suites *suites, char *name)
{
	char *unused = xstrdup(name);
	int count = 1;

	VEC_EACH (suite, suites)
		if (strcmp((*suite)->config.name, unused) == 0)
			string_replace(&unused, xasprintf("%s (%d)", name, ++count));
	free(name);
	return unused;
}

/* A key in base64 may start with a slash too. */
static bool is_path(const char *value)
{
	char *top = xstrndup(value, *value == '/' ? 1 + strcspn(value + 1, "/:") : 0);
	bool is = dir_exists(top) || string_starts(value, "./") || string_starts(value, "../") ||
		  string_starts(value, ".:");

	free(top);
	return is;
}

/* Nobody wrote it into a command, so a long value may be a secret that the script has fetched. */
static bool is_plain_setting(const char *value)
{
	return value && (!secret_length(value, NULL) || is_path(value));
}

/* What reproducing needs: the script's settings, but not what a shell or make keeps for itself. */
static void add_settings(struct strvec *settings, const struct stacks *stacks,
			 const struct suite_spec *script, const struct strvec *env)
{
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));

		if (env_get(&script->config->env, name) ||
		    (!strvec_contains(&script->command.env, *entry) &&
		     !stacks_is_incidental(stacks, name) && is_plain_setting(env_get(env, name))))
			strvec_push(settings, *entry);
		free(name);
	}
}

static struct started_suite *describe(const struct suite_spec *script,
				      const struct framework *framework, struct command command,
				      char *name)
{
	struct started_suite *suite = xcalloc(1, sizeof(*suite));
	const struct suite_config *outer = script->config;

	suite->config =
		(struct suite_config){name, .no_fork = outer->no_fork, .tests = outer->tests};
	suite->spec = (struct suite_spec){NO_ID,
					  &suite->config,
					  script->common,
					  framework,
					  command,
					  .timeout = script->timeout > 0 ? script->timeout
									 : DEFAULT_TIMEOUT_SECONDS,
					  .jobs = script->jobs,
					  .started_by = script};
	suite->spec.command.inheritance = &suite->inheritance;
	return suite;
}

static bool is_insisted_on(const struct suite_spec *script, const struct introduction *program)
{
	return program->framework &&
	       string_equals(script->config->framework.text, program->framework);
}

/* NULL if nothing keeps us from running its tests for it. */
static const char *obstacle_of(const struct suite_spec *script, const struct strvec *added,
			       const struct introduction *program, struct inheritance *inheritance)
{
	if (is_tied_to_its_parent(script, &program->command, added) ||
	    !inheritance_read(program->pid, inheritance))
		return "it runs under a tool, a launcher or another user";
	return is_insisted_on(script, program) ? NULL : program->obstacle;
}

/* A copy of the driver is told which call to stop at, and so is `culprit repro`. */
static void describe_call(struct started_suite *suite, const struct introduction *program)
{
	struct suite_spec *spec = &suite->spec;

	spec->driver = program->driver;
	env_set(&suite->config.env, CALL_VARIABLE, env_get(&spec->command.env, CALL_VARIABLE));
	if (is_insisted_on(spec->started_by, program))
		env_set(&spec->command.env, "CULPRIT_INSISTS", "1");
}

struct started_suite *started_suites_add(struct started_suites *suites, struct host *host,
					 const struct suite_spec *script,
					 const struct strvec *added, struct introduction *program)
{
	const struct framework *framework;
	struct inheritance inheritance;
	struct started_suite *suite;
	struct command command;
	struct suite_origin origin = {script, &command, &program->words, &program->variables};
	const char *obstacle;
	char *name;

	name_true_program(program->pid, &program->command);
	framework = framework_of(script, program, &program->command);
	program->is_framework = framework != NULL;
	if (!framework || (program->framework && !env_get(&program->command.env, CALL_VARIABLE)))
		return NULL;
	obstacle = obstacle_of(script, added, program, &inheritance);
	command_copy(&command, &program->command);
	restore_environment(&command.env, host, script, added);
	secrets_learn_words(&command.argv);
	secrets_learn_words(&program->words);
	name = started_suite_name(&origin, host->options.revision->root, host->options.stacks);
	if (obstacle) {
		host_post_note(host, NOTE_WARNING,
			       xasprintf("%s starts %s where culprit cannot follow, so those tests "
					 "have no results of their own: %s",
					 script->config->name, framework->name, obstacle));
		host_post(host,
			  (struct news){NEWS_SUITE_UNFOLLOWED, .suite = script, .name = name});
		command_release(&command);
		return NULL;
	}
	suite = describe(script, framework, command, unused_name(suites, name));
	started_suite_choices(&origin, host->options.revision->root, host->options.stacks,
			      &suite->spec.choices);
	suite->inheritance = inheritance;
	add_settings(&suite->config.env, host->options.stacks, script, &command.env);
	if (program->framework)
		describe_call(suite, program);
	suite->spec.follows_a_suite = suites->len;
	suite->spec.began = file_clock_now();
	if (!suites->len)
		host->tests_began = suite->spec.began;
	VEC_PUSH(suites, suite);
	return suite;
}

void introduction_release(struct introduction *program)
{
	command_release(&program->command);
	strvec_release(&program->words);
	strvec_release(&program->variables);
	free(program->framework);
	free(program->obstacle);
}

void started_suites_release(struct started_suites *suites)
{
	VEC_EACH (suite, suites) {
		command_release(&(*suite)->spec.command);
		strvec_release(&(*suite)->config.env);
		free((*suite)->config.name);
		strvec_release(&(*suite)->spec.choices);
		lineage_release(&(*suite)->spec.lineage);
		free(*suite);
	}
	VEC_EACH (reads, &suites->reads) {
		buf_release(*reads);
		free(*reads);
	}
	VEC_RELEASE(&suites->reads);
	VEC_RELEASE(suites);
}
