#include "worker/script_reads.h"

#include "base/files.h"
#include "base/text.h"

static const char *const remote_runners[] = {
	"docker", "podman", "nerdctl", "singularity", "apptainer", "enroot",   "kubectl",
	"ssh",    "sbatch", "srun",    "modal",       "bazel",     "bazelisk", NULL};

/* Trunk has its own copy of a driver, which reads trunk's files for itself. */
static void list_uses(struct span notes, char kind, int except_of_driver, struct strvec *paths)
{
	for (size_t at = 0; at < notes.len; at += strlen(notes.data + at) + 1) {
		const char *note = notes.data + at, *space = strchr(note, ' ');
		long tag = strtol(note + 1, NULL, 10);

		if (*note == kind && space && (!tag || tag != except_of_driver))
			strvec_push(paths, space + 1);
	}
}

/* Python reads only a module's bytecode when that is fresh. */
static char *source_of(const char *path)
{
	const char *cache = strstr(path, "/__pycache__/"), *name = path_name(path);

	return cache ? xasprintf("%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."),
				 name)
		     : xstrdup(path);
}

/* The change may edit a link, or what it leads to. */
static void resolve(struct strvec *paths)
{
	for (size_t at = 0, count = paths->len; at < count; at++) {
		char *source = source_of(paths->items[at]), *folder = path_parent(source);
		char *real_folder = path_absolute(folder), *real = path_absolute(source);

		string_replace(&paths->items[at], path_join(real_folder, path_name(source)));
		if (!string_equals(real, paths->items[at]))
			strvec_push(paths, real);
		free(real);
		free(real_folder);
		free(folder);
		free(source);
	}
}

void script_reads_before(const struct suite_spec *suite, struct script_use *use)
{
	char *script = command_find_program(&suite->started_by->command, NULL);
	struct span notes = {suite->reads->data, suite->reads_before};

	*use = (struct script_use){.script = &suite->started_by->command,
				   .choices = &suite->choices};
	list_uses(notes, 'r', suite->driver, &use->read);
	list_uses(notes, 'p', suite->driver, &use->probed);
	list_uses(notes, 'l', suite->driver, &use->listed);
	if (script)
		strvec_push_owned(&use->read, script);
	/* It may hold the script's arguments and variables. */
	if (suite->common->path)
		strvec_push(&use->read, suite->common->path);
	resolve(&use->read);
	resolve(&use->probed);
	resolve(&use->listed);
}

char *script_reads_find_remote(const struct buf *reads, const struct command *script)
{
	struct strvec paths = {0};
	char *found = NULL;

	strvec_push(&paths, script->argv.items[0]);
	list_uses(buf_span(reads), 'r', 0, &paths);
	VEC_EACH (path, &paths)
		if (!found && string_index(remote_runners, path_name(*path)) >= 0)
			found = xstrdup(path_name(*path));
	strvec_release(&paths);
	return found;
}
