#include "frameworks/python.h"

#include "base/files.h"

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

char *python_agent_folder(const struct suite_setup *setup)
{
	return path_join(setup->agents, "python");
}

void python_suite_close(void *suite)
{
}

void python_process_finish(void *process, int wait_status, bool stopped)
{
}
