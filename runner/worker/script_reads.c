#include "worker/script_reads.h"

#include "base/files.h"
#include "base/text.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const remote_runners[] = {
	"docker", "podman", "nerdctl", "singularity", "apptainer", "enroot",   "kubectl",
	"ssh",    "sbatch", "srun",    "modal",       "bazel",     "bazelisk", NULL};

static bool is_after(struct timespec one, struct timespec other)
{
	return one.tv_sec != other.tv_sec ? one.tv_sec > other.tv_sec : one.tv_nsec > other.tv_nsec;
}

/* Trunk has its own copy of a driver, which reads trunk's files for itself. */
static bool counts_for(const struct suite_spec *suite, const char *link)
{
	struct stat status;
	int tag = 0;

	string_to_int(strrchr(link, '.') + 1, &tag);
	return lstat(link, &status) == 0 && !is_after(status.st_mtim, suite->started_at) &&
	       (!tag || tag != suite->driver);
}

/* With a suite, only those that may have chosen its command. */
static void list_uses(const char *folder, char kind, const struct suite_spec *suite,
		      struct strvec *paths)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *link = path_join(folder, *name), target[PATH_MAX];
		ssize_t len = **name == kind ? readlink(link, target, sizeof(target)) : 0;

		if (len > 0 && strchr(*name, '.') && (!suite || counts_for(suite, link)))
			strvec_push_owned(paths, xstrndup(target, (size_t)len));
		free(link);
	}
	strvec_release(&names);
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

	*use = (struct script_use){.script = &suite->started_by->command,
				   .choices = &suite->choices};
	list_uses(suite->reads, 'r', suite, &use->read);
	list_uses(suite->reads, 'p', suite, &use->probed);
	list_uses(suite->reads, 'l', suite, &use->listed);
	if (script)
		strvec_push_owned(&use->read, script);
	/* It may hold the script's arguments and variables. */
	if (suite->common->path)
		strvec_push(&use->read, suite->common->path);
	resolve(&use->read);
	resolve(&use->probed);
	resolve(&use->listed);
}

char *script_reads_find_remote(const char *folder, const struct command *script)
{
	struct strvec paths = {0};
	char *found = NULL;

	strvec_push(&paths, script->argv.items[0]);
	list_uses(folder, 'r', NULL, &paths);
	VEC_EACH (path, &paths)
		if (!found && string_index(remote_runners, path_name(*path)) >= 0)
			found = xstrdup(path_name(*path));
	strvec_release(&paths);
	return found;
}
