#include "worker/variable_reads.h"

#include "base/files.h"
#include "diagnose/checkout.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
	LARGEST_RECORD = 16 << 20,
	LARGEST_SCRIPT = 1 << 20,
	MOST_SCRIPTS = 200,
	SHORTEST_PREFIX = 3
};

struct interpreter {
	long pid;
	struct span command; /* its folder and its words, each in a line */
};

struct reading {
	struct variable_reads *reads;
	const struct target *target;
	const struct strvec *candidates;
	struct strmap positions; /* of the candidates */
	struct strvec scripts;   /* that have been searched */
	VEC(struct interpreter) interpreters;
};

/* Not under empty caches alone: those runs are samples, which must be like trunk's. */
bool variables_are_watched(const struct target *target, unsigned switches)
{
	return !target->worktree && switches & SWITCHES_DIAGNOSTIC & ~(unsigned)SWITCH_NO_CACHE;
}

void variables_watch(const struct target *target, unsigned switches, const char *folder,
		     struct strvec *env)
{
	char *library;

	env_unset(env, "CULPRIT_VARIABLES_DIR");
	if (!variables_are_watched(target, switches))
		return;
	library = path_join(target->host->scratch.agents, "variables.so");
	env_set(env, "CULPRIT_VARIABLES_DIR", folder);
	env_add_path(env, "LD_PRELOAD", library, false);
	free(library);
}

/* The suite's own program is the project's, wherever it was built. */
static bool is_projects(const struct target *target, const char *file)
{
	char *path = path_join(target->command.cwd, file);
	bool own = *file && *file != '<' &&
		   checkout_owns(path, target->host->options.stacks,
				 target->setup.root ? target->setup.root : target->command.cwd);

	if (!own && *file && !target->spec->opaque && !target->spec->framework->fed &&
	    strchr(target->command.argv.items[0], '/')) {
		char *given = path_join(target->command.cwd, target->command.argv.items[0]);
		char *program = path_absolute(given);

		own = string_equals(program, path);
		free(given);
		free(program);
	}
	free(path);
	return own;
}

static void add_name(struct variable_reads *reads, const char *name, bool by_project)
{
	strvec_push_unique(&reads->by_anyone, name);
	if (by_project)
		strvec_push_unique(&reads->by_project, name);
}

static bool is_in_name(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* A name counts, and so does the start of one in quotes, as in startswith("NUMBA_"). */
static void search_text(struct reading *reading, struct span text, bool by_project)
{
	for (size_t at = 0; at < text.len; at++) {
		struct span word = {text.data + at, 0};
		bool quoted = at && strchr("'\"", text.data[at - 1]);
		int position;

		for (; at < text.len && is_in_name(text.data[at]); at++)
			word.len++;
		position = word.len > 1 ? strmap_get_span(&reading->positions, word) : -1;
		if (position >= 0)
			add_name(reading->reads, reading->candidates->items[position], by_project);
		if (!quoted || word.len < SHORTEST_PREFIX || word.data[word.len - 1] != '_')
			continue;
		VEC_EACH (name, reading->candidates)
			if (strncmp(*name, word.data, word.len) == 0)
				add_name(reading->reads, *name, by_project);
	}
}

static void search_script(struct reading *reading, const char *folder, struct span file)
{
	char *name = span_dup(file), *path = path_join(folder, name);
	struct buf text = {0};
	struct stat status;

	if (reading->scripts.len < MOST_SCRIPTS && !strvec_contains(&reading->scripts, path) &&
	    stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
		strvec_push(&reading->scripts, path);
		if (file_read(path, LARGEST_SCRIPT, &text, NULL) == 0 &&
		    strlen(buf_string(&text)) == text.len)
			search_text(reading, buf_span(&text), is_projects(reading->target, path));
	}
	buf_release(&text);
	free(name);
	free(path);
}

static void search_command(struct reading *reading, struct span command)
{
	struct span word = {0};
	char *folder;

	span_split(&command, '\n', &word);
	folder = span_dup(word);
	while (span_split(&command, '\n', &word)) {
		search_text(reading, word, true);
		search_script(reading, folder, word);
	}
	free(folder);
}

static void take_read(struct reading *reading, const char *text)
{
	char *name = xstrndup(text, strcspn(text, "="));
	const char *file = text + strlen(name);

	add_name(reading->reads, name,
		 *file && !strvec_contains(&reading->reads->by_project, name) &&
			 is_projects(reading->target, file + 1));
	free(name);
}

/* Two libraries may both tell of it. */
static void take_interpreter(struct reading *reading, long pid, const char *text)
{
	const struct interpreter *last =
		reading->interpreters.len ? VEC_LAST(&reading->interpreters) : NULL;

	if (!last || last->pid != pid || !span_equals(last->command, text))
		VEC_PUSH(&reading->interpreters, (struct interpreter){pid, span_of(text)});
}

/* The interpreter of that process turns out to tell of its reads itself. */
static void take_python(struct reading *reading, long pid, const char *text)
{
	reading->reads->unseen |= !string_equals(text, "watched");
	for (size_t at = reading->interpreters.len; at--;) {
		if (reading->interpreters.items[at].pid == pid) {
			reading->interpreters.items[at] = (struct interpreter){0};
			return;
		}
	}
}

static void take_record(struct reading *reading, long pid, const char *record)
{
	const char *text;

	if ((text = string_after(record, " read ")))
		take_read(reading, text);
	else if ((text = string_after(record, " copier ")))
		search_script(reading, reading->target->command.cwd, span_of(text));
	else if ((text = string_after(record, " interpreter ")))
		take_interpreter(reading, pid, text);
	else if ((text = string_after(record, " python ")))
		take_python(reading, pid, text);
	else if ((text = string_after(record, " switch ")) &&
		 string_index(switch_class_names, text) >= 0)
		reading->reads->switches |= 1U << string_index(switch_class_names, text);
}

/* Forks share the record of their server, which wrote first. Each leads a process group. */
static void take_records(struct reading *reading, const struct buf *records, long fork)
{
	long server = strtol(buf_string(records), NULL, 10);

	for (size_t at = 0; at < records->len; at += strlen(records->data + at) + 1) {
		char *rest;
		long group = strtol(records->data + at, &rest, 10), pid = strtol(rest, &rest, 10);

		if (!fork || group == fork || group == server)
			take_record(reading, pid, rest);
	}
}

void variable_reads_load(struct variable_reads *reads, const struct target *target,
			 const char *folder, long fork, const struct strvec *candidates)
{
	struct reading reading = {reads, target, candidates};
	char *path = path_join(folder, "variables");
	struct buf records = {0};

	*reads = (struct variable_reads){0};
	for (size_t at = 0; at < candidates->len; at++)
		strmap_set(&reading.positions, candidates->items[at], (int)at);
	reads->unseen = file_read(path, LARGEST_RECORD, &records, NULL) != 0;
	take_records(&reading, &records, fork);
	VEC_EACH (interpreter, &reading.interpreters) {
		reads->unseen |= interpreter->pid != 0;
		search_command(&reading, interpreter->command);
	}
	VEC_RELEASE(&reading.interpreters);
	strmap_release(&reading.positions);
	strvec_release(&reading.scripts);
	buf_release(&records);
	free(path);
}

void variable_reads_release(struct variable_reads *reads)
{
	strvec_release(&reads->by_anyone);
	strvec_release(&reads->by_project);
}
