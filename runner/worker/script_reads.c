#include "worker/script_reads.h"

#include "base/files.h"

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

/* `until` may be NULL. */
static void list_reads(const char *folder, const struct timespec *until, struct strvec *paths)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *link = path_join(folder, *name), target[PATH_MAX];
		ssize_t len = readlink(link, target, sizeof(target));
		struct stat status;

		if (len > 0 && lstat(link, &status) == 0 &&
		    !(until && is_after(status.st_mtim, *until)))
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

void script_reads_before(const struct suite_spec *suite, struct strvec *paths)
{
	char *script = command_find_program(&suite->started_by->command, NULL);

	list_reads(suite->reads, &suite->started_at, paths);
	if (script)
		strvec_push_owned(paths, script);
	/* It may hold the script's arguments and variables. */
	if (suite->common->path)
		strvec_push(paths, suite->common->path);
	/* The change may edit a link, or what it leads to. */
	for (size_t at = 0, count = paths->len; at < count; at++) {
		char *source = source_of(paths->items[at]), *folder = path_parent(source);
		char *real_folder = path_absolute(folder);

		string_replace(&paths->items[at], path_join(real_folder, path_name(source)));
		strvec_push_owned(paths, path_absolute(source));
		free(real_folder);
		free(folder);
		free(source);
	}
}

char *script_reads_find_remote(const char *folder, const struct command *script)
{
	struct strvec paths = {0};
	char *found = NULL;

	strvec_push(&paths, script->argv.items[0]);
	list_reads(folder, NULL, &paths);
	VEC_EACH (path, &paths)
		if (!found && string_index(remote_runners, path_name(*path)) >= 0)
			found = xstrdup(path_name(*path));
	strvec_release(&paths);
	return found;
}
