#include "tree/versions.h"

#include "base/files.h"
#include "base/strmap.h"
#include "tree/packages.h"

#define DPKG_STATUS "/var/lib/dpkg/status"
#define PRINT_FOLDERS "import sys; print(*sys.path, sys.base_prefix + '/conda-meta', sep='\\n')"
#define ASKING_SECONDS 20.0

enum {
	STATUS_LIMIT = 64 << 20
};

/* One that the command names, or else the one beside its program, as with a pytest in a venv. */
static char *find_python(const struct command *command)
{
	char *program = command_find_program(command, NULL), *beside = NULL;

	VEC_EACH (word, &command->argv) {
		const char *rest = string_after(path_name(*word), "python");
		char *found =
			rest && !rest[strspn(rest, "0123456789.t")]
				? program_find(*word, env_get(&command->env, "PATH"), command->cwd)
				: NULL;

		if (found) {
			free(program);
			return found;
		}
	}
	if (program && !path_below(program, "/usr/bin") && !path_below(program, "/bin")) {
		string_replace(&program, path_parent(program));
		beside = program_find("python3", program, command->cwd);
	}
	free(program);
	if (!beside)
		beside = program_find(".venv/bin/python3", NULL, command->cwd);
	return beside ? beside
		      : program_find("python3", env_get(&command->env, "PATH"), command->cwd);
}

static void list_python(const struct command *command, struct strvec *versions)
{
	struct command_options options = {.timeout = ASKING_SECONDS, .discard_stderr = true};
	struct command ask = {.env = command->env, .cwd = command->cwd};
	char *python = find_python(command);
	struct command_result result;
	struct buf output = {0};
	struct span rest, line;

	strvec_push_each(&ask.argv, python, "-c", PRINT_FOLDERS);
	if (python)
		command_run(&ask, &options, &output, &result, NULL);
	for (rest = buf_span(&output); span_split(&rest, '\n', &line);) {
		char *folder = span_dup(line);

		if (string_ends(folder, "-packages") || string_ends(folder, "/conda-meta"))
			packages_list(folder, versions);
		free(folder);
	}
	buf_release(&output);
	strvec_release(&ask.argv);
	free(python);
}

static void list_system_libraries(struct strvec *versions)
{
	struct span rest, line, name = {0};
	struct buf status = {0};

	file_read(DPKG_STATUS, STATUS_LIMIT, &status, NULL);
	for (rest = buf_span(&status); span_split(&rest, '\n', &line);) {
		if (span_take(&line, "Package: "))
			name = line;
		else if (span_take(&line, "Version: ") && !span_find(name, "-dev") &&
			 (span_starts(name, "lib") || span_starts(name, "cuda") ||
			  span_starts(name, "roc")))
			strvec_pushf(versions, "%.*s %.*s", SPAN_ARGS(name), SPAN_ARGS(line));
	}
	buf_release(&status);
}

void versions_list(const struct command *command, struct strvec *versions)
{
	list_python(command, versions);
	list_system_libraries(versions);
}

/* The first of a name counts, as it does for Python. */
static void index_names(const struct strvec *versions, struct strvec *names,
			struct strmap *positions)
{
	VEC_EACH (entry, versions) {
		strvec_push_owned(names, xstrndup(*entry, strcspn(*entry, " ")));
		if (strchr(*entry, ' ') && strmap_get(positions, *VEC_LAST(names)) < 0)
			strmap_set(positions, *VEC_LAST(names), (int)names->len - 1);
	}
}

static const char *version_at(const struct strvec *versions, int position)
{
	return position < 0 ? "none" : strchr(versions->items[position], ' ') + 1;
}

void versions_compare(const struct strvec *then, const struct strvec *now, struct strvec *drift)
{
	struct strvec names[2] = {0};
	struct strmap positions[2] = {0};

	index_names(then, &names[0], &positions[0]);
	index_names(now, &names[1], &positions[1]);
	for (int side = 0; side < 2; side++) {
		for (size_t i = 0; i < names[side].len; i++) {
			const char *name = names[side].items[i];
			int before = strmap_get(&positions[0], name),
			    after = strmap_get(&positions[1], name);

			if ((side ? before < 0 && after == (int)i : before == (int)i) &&
			    !string_equals(version_at(then, before), version_at(now, after)))
				strvec_pushf(drift, "%s %s %s", name, version_at(then, before),
					     version_at(now, after));
		}
	}
	for (int side = 0; side < 2; side++) {
		strmap_release(&positions[side]);
		strvec_release(&names[side]);
	}
}
