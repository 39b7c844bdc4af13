#include "frameworks/python.h"

#include "base/files.h"
#include "base/text.h"

#include <jansson.h>

/* `python`, `python3.12`, `python3.13t`, `pypy3`. */
static bool is_interpreter(const char *name)
{
	const char *version = string_after(name, "python");

	if (!version)
		version = string_after(name, "pypy");
	return version && version[strspn(version, "0123456789.dt")] == '\0';
}

/* Skips programs that only prepare an environment and then run the rest of their words. */
static size_t skip_prefixes(const struct strvec *argv)
{
	static const char *const managers[] = {"uv", "poetry", "pdm", "pipenv", "pixi", NULL};
	size_t at = 0;

	while (at + 1 < argv->len) {
		const char *name = path_name(argv->items[at]);

		if (string_equals(name, "env")) {
			for (at++; at + 1 < argv->len && strchr(argv->items[at], '='); at++)
				;
		} else if (at + 2 < argv->len && string_index(managers, name) >= 0 &&
			   string_equals(argv->items[at + 1], "run")) {
			at += 2;
		} else {
			break;
		}
	}
	return at;
}

static void parse_interpreter_words(struct python_command *out, const struct strvec *argv,
				    size_t at)
{
	for (; at < argv->len; at++) {
		const char *word = argv->items[at], *valued;

		out->target = at;
		if (word[0] != '-') {
			out->script = word;
			return;
		}
		if (word[1] == '-') {
			at += string_equals(word, "--check-hash-based-pycs");
			continue;
		}
		/* Letters may be joined, and the first that takes a value takes the rest. */
		valued = word + strcspn(word, "cmWX");
		if (word + strcspn(word, "IE") < valued)
			out->ignores_environment = word;
		out->skips_site |= word + strcspn(word, "S") < valued;
		if (*valued == 'm')
			out->module = valued[1] ? valued + 1 : argv->items[at + 1];
		if (*valued == 'm' || *valued == 'c' || !word[1])
			return;
		at += *valued && !valued[1];
	}
}

void python_command_parse(struct python_command *out, const struct command *command)
{
	size_t at = skip_prefixes(&command->argv);

	*out = (struct python_command){.program = ""};
	if (at >= command->argv.len)
		return;
	out->program = path_name(command->argv.items[at]);
	if (is_interpreter(out->program))
		parse_interpreter_words(out, &command->argv, at + 1);
}

bool python_is_program(const char *word)
{
	return is_interpreter(path_name(word)) || string_equals(path_name(word), "coverage");
}

char *python_agent_folder(const struct suite_setup *setup)
{
	return path_join(setup->agents, "python");
}

bool python_may_drive(const struct command *command)
{
	struct python_command python;

	if (!is_interpreter(path_name(command->argv.items[0])))
		return false;
	python_command_parse(&python, command);
	return !python.ignores_environment && !python.skips_site;
}

/* The agent takes exactly this out again. */
void python_load_driver_agent(const char *agents, struct strvec *env)
{
	const char *given = env_get(env, "PYTHONPATH");
	char *folder = path_join(agents, "python/driver_hooks");
	char *path = xasprintf("%s%s%s", folder, given ? ":" : "", given ? given : "");

	/* A launcher that is named like the interpreter hands it on. */
	if (!given || !string_starts(given, folder))
		env_set(env, "PYTHONPATH", path);
	free(path);
	free(folder);
}

bool python_is_call(const struct command *command)
{
	return env_get(&command->env, CALL_VARIABLE) != NULL;
}

int python_write_results(const struct suite_setup *setup, const struct first_result *results,
			 size_t count, struct error *err)
{
	char *path = path_join(setup->scratch, "results");
	struct new_file file;
	struct buf text = {0};
	int rc = new_file_open(&file, path, err);

	free(path);
	if (rc != 0)
		return -1;
	for (size_t at = 0; at < count; at++) {
		json_t *line;

		buf_truncate(&text, 0);
		text_clean(&text, span_of(results[at].text));
		line = json_pack("{sssfss}", "ending", ending_names[results[at].ending], "duration",
				 results[at].duration, "text", buf_string(&text));
		json_dumpf(line, file.stream, JSON_COMPACT);
		fputc('\n', file.stream);
		json_decref(line);
	}
	buf_release(&text);
	return new_file_commit(&file, err);
}

void python_suite_close(void *suite)
{
}

void python_process_finish(void *process, int wait_status, bool stopped)
{
}
