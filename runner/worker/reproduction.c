#include "worker/reproduction.h"

#include "base/files.h"
#include "base/secrets.h"
#include "device/vendor.h"
#include "frameworks/python.h"
#include "worker/variable_reads.h"

#include <limits.h>

enum {
	MOST_FIRST_FAILURES = 1000, /* of a suite; a rerun is always described */
	MOST_TESTS_NAMED = 5
};

static char *name_of(const char *entry)
{
	return xstrndup(entry, strcspn(entry, "="));
}

static void push_redacted(struct strvec *list, const char *text)
{
	struct buf copy = {0};

	buf_puts(&copy, text);
	secrets_redact(&copy);
	strvec_push_owned(list, buf_detach(&copy));
}

/* `switches` are those of the process, and `fork` is as for variable_reads_load. */
static void load_reads(const struct target *target, const char *folder, long fork,
		       unsigned switches, struct variable_reads *reads)
{
	const struct vendor *vendor = monitor_devices(target->host->monitor)->vendor;
	struct strvec names = {0};

	stacks_name_switches(target->host->options.stacks, &names);
	VEC_EACH (entry, &target->command.env)
		strvec_push_owned(&names, name_of(*entry));
	variable_reads_load(reads, target, folder, fork, &names);
	reads->unseen |=
		!variables_are_watched(target, switches) || (vendor && vendor->copies_environment);
	strvec_release(&names);
}

static void add_setting(struct strvec *list, const struct target *target, const char *entry,
			bool is_written)
{
	char *name = name_of(entry);

	push_redacted(list, entry);
	if (secret_name(name) || strstr(*VEC_LAST(list), REDACTED) ||
	    (!is_written && secret_length(entry + strlen(name) + 1, target->setup.root)))
		string_replace(VEC_LAST(list), xstrdup(name));
	free(name);
}

/* The other folders of a search path are this machine's. */
static void add_search_path(struct strvec *list, const struct target *target, const char *entry)
{
	struct span rest = span_of(strchr(entry, '=') + 1), folder;
	struct buf kept = {0};

	while (span_split(&rest, ':', &folder)) {
		char *path = span_dup(folder);

		if (*path && (*path != '/' || path_below(path, target->setup.root)))
			buf_printf(&kept, "%.*s%s", kept.len ? 1 : (int)strcspn(entry, "=") + 1,
				   kept.len ? ":" : entry, path);
		free(path);
	}
	if (kept.len)
		add_setting(list, target, kept.data, true);
	buf_release(&kept);
}

static void consider_variable(struct reproduction *out, const struct target *target,
			      const struct variable_reads *reads, const char *entry)
{
	const struct stacks *stacks = target->host->options.stacks;
	const struct suite_spec *spec = target->spec;
	char *name = name_of(entry);
	bool is_read = strvec_contains(&reads->by_anyone, name);
	enum variable_kind kind = stacks_kind_of_variable(stacks, name);

	if (env_get(&spec->config->env, name) || env_get(&spec->common->env, name) ||
	    (kind == VARIABLE_SEED && is_read))
		add_setting(&out->settings, target, entry, true);
	else if (kind == VARIABLE_SEARCH_PATH)
		add_search_path(&out->settings, target, entry);
	else if (kind != VARIABLE_OF_MACHINE && (strvec_contains(&reads->by_project, name) ||
						 (kind == VARIABLE_OF_STACK && is_read)))
		add_setting(&out->settings, target, entry, false);
	else if (kind == VARIABLE_OF_STACK && reads->unseen)
		add_setting(&out->presumed, target, entry, false);
	free(name);
}

static bool is_on_path(const struct command *command, const char *program)
{
	const char *search_path = env_get(&command->env, "PATH");
	char *found = program && *program == '/'
			      ? program_find(path_name(program), search_path, command->cwd)
			      : NULL;
	bool same = found && string_equals(found, program);

	free(found);
	return same;
}

static bool is_interpreter_of(const char *program, const char *script)
{
	char line[PATH_MAX] = "";
	FILE *file = fopen(script, "re");
	bool has_line = file && fgets(line, sizeof(line), file);

	if (file)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return has_line && string_starts(line, "#!") && string_ends(line, program);
}

/*
 * The reader's own PATH finds it too, wherever their machine has it. A script's `pytest` has come
 * to us as the kernel started it, behind its interpreter.
 */
static void shorten_program(struct command *command)
{
	struct strvec *argv = &command->argv;

	if (is_on_path(command, argv->items[1]) &&
	    is_interpreter_of(argv->items[0], argv->items[1]))
		strvec_remove(argv, 0);
	if (is_on_path(command, argv->items[0]))
		string_replace(argv->items, xstrdup(path_name(argv->items[0])));
}

static void narrow_command(const struct target *target, const struct intvec *tests,
			   const char *part, struct command *command)
{
	const struct framework *framework = target->spec->framework;
	const struct listed_suite *suite = &target->tests;

	if (framework->own_command && tests->len)
		framework->own_command(suite->plugin, &suite->listing, tests, part, command);
	else if (framework->plain_command && tests->len)
		framework->plain_command(suite->plugin, &suite->listing, tests, command);
}

/* `tests` and `part` are as for a framework's own_command. With no tests, it is the suite's. */
static struct reproduction *reproduction_of(const struct target *target, const struct intvec *tests,
					    const char *part, const struct variable_reads *reads)
{
	struct reproduction *out = xcalloc(1, sizeof(*out));
	struct strvec changes = {0};
	struct command command;
	const char *below, *seed = target->spec->framework->seed;
	char *folder, *top;

	command_copy(&command, &target->command);
	narrow_command(target, tests, part, &command);
	out->whole = tests->len && python_is_call(&command);
	launcher_prepend(&target->launcher, &command);
	shorten_program(&command);
	VEC_EACH (word, &command.argv)
		push_redacted(&out->words, *word);
	env_difference(&target->command.env, &command.env, &changes);
	VEC_EACH (change, &changes) {
		if (!strchr(*change, '='))
			continue;
		if (stacks_kind_of_variable(target->host->options.stacks, *change) ==
		    VARIABLE_SEARCH_PATH)
			add_search_path(&out->assignments, target, *change);
		else
			add_setting(&out->assignments, target, *change, true);
	}
	/* What the framework takes away, such as its filter, would undo the choice of the test. */
	VEC_EACH (entry, &target->command.env)
		if (strchr(*entry, '=') && env_get(&command.env, *entry))
			consider_variable(out, target, reads, *entry);
	if (seed && env_get(&target->command.env, seed))
		out->seed = xasprintf("%s=%s", seed, env_get(&target->command.env, seed));
	folder = path_absolute(command.cwd);
	top = path_absolute(target->setup.root ? target->setup.root : ".");
	below = path_below(folder, top);
	out->directory = xstrdup(below ? below : folder);
	free(folder);
	free(top);
	strvec_release(&changes);
	command_release(&command);
	return out;
}

static struct reproduction *reproduction_of_attempt(const struct worker *worker,
						    const struct news *news,
						    const struct variable_reads *reads)
{
	const struct order *order = &worker->tracker.order;
	const char *part = order->goal == GOAL_INNER ? order->name : NULL;
	struct reproduction *made;
	struct intvec tests = {0};

	if (news->type == NEWS_ENTRY || order->goal == GOAL_ENTRY)
		return reproduction_of(worker->target, &tests, NULL, reads);
	if (order_counts_each(order))
		VEC_PUSH(&tests, news->test);
	else if (order->tests.len > MOST_TESTS_NAMED)
		VEC_PUSH(&tests, *VEC_LAST(&order->tests));
	else
		tests = intvec_copy(&order->tests);
	made = reproduction_of(worker->target, &tests,
			       news->type == NEWS_INNER_TEST ? news->name : part, reads);
	made->shared = worker->tracker.started > 1;
	VEC_RELEASE(&tests);
	return made;
}

void reproduction_describe(const struct worker *worker, struct news *news)
{
	const struct order *order = &worker->tracker.order;
	struct target *target = worker->target;
	unsigned switches = worker->launch.method.switches;
	bool failed = ending_is_failure(attempt_ending(&news->attempt));
	bool watched = variables_are_watched(target, switches);
	struct attempt_details *details;
	struct variable_reads reads;

	if (failed && order->first_pass && target->first_failures++ >= MOST_FIRST_FAILURES)
		failed = false;
	if (target->worktree || !(failed || watched) || !worker->instance ||
	    !worker->instance->tool_dir)
		return;
	details = attempt_details(&news->attempt);
	load_reads(target, worker->instance->tool_dir,
		   worker->start == START_COLD ? 0 : worker->instance->process->pid, switches,
		   &reads);
	if (watched) {
		details->unread =
			switches & SWITCHES_DIAGNOSTIC & ~reads.switches &
			~stacks_classes_of(target->host->options.stacks, &reads.by_anyone);
		details->unseen_reader = reads.unseen;
	}
	if (failed)
		details->reproduction = reproduction_of_attempt(worker, news, &reads);
	variable_reads_release(&reads);
}

void reproduction_describe_entry(const struct target *target, const char *folder,
				 struct news *entry)
{
	struct variable_reads reads = {.unseen = true};

	if (folder)
		load_reads(target, folder, 0, 0, &reads);
	attempt_details(&entry->attempt)->reproduction =
		reproduction_of(target, &(struct intvec){0}, NULL, &reads);
	variable_reads_release(&reads);
}
