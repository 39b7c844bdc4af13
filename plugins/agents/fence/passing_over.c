/*
 * Finds the step whose failure ended a test, and in a second run passes that step over. A step is
 * known by a hash of its words. The folder CULPRIT_FENCE_STEPS holds them, as symbolic links:
 *
 *   PID   the step that this process stands for: itself, or the child that failed it
 *   last  that of the process that failed last
 *
 * With CULPRIT_FENCE_PASS_OVER, "last" stays as it is. Shells reap in signal handlers, so nothing
 * here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/common/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct step_name {
	char text[17];
};

static char *folder;
static bool passes_over, is_wrapper, is_driver;
static struct step_name own_name;

static struct step_name read_name(const char *link)
{
	struct step_name name = {0};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, link);
	return readlink(path, name.text, sizeof(name.text) - 1) > 0 ? name : (struct step_name){0};
}

static bool add_link(const char *link, struct step_name name, bool replaces)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, link);
	if (replaces)
		unlink(path);
	return symlink(name.text, path) == 0;
}

static void stand_for(struct step_name name)
{
	char link[16];

	snprintf(link, sizeof(link), "%d", getpid());
	add_link(link, name, true);
}

void passing_over_init(char **argv)
{
	const char *wanted = getenv("CULPRIT_FENCE_STEPS");
	uint64_t hash = HASH_START;

	if (!wanted || !(folder = strdup(wanted)))
		return;
	mkdir(folder, 0700);
	passes_over = getenv("CULPRIT_FENCE_PASS_OVER");
	is_wrapper = program_is_wrapper(getpid());
	is_driver = is_wrapper || program_runs_scripts(getpid());
	for (; *argv; argv++)
		hash = hash_bytes(hash, *argv, strlen(*argv) + 1);
	snprintf(own_name.text, sizeof(own_name.text), "%016" PRIx64, hash);
	stand_for(own_name);
}

void passing_over_reaped(pid_t pid, int *status)
{
	int saved = errno;
	struct step_name step;
	char link[16];

	if (!is_driver || status_is_of_helper(*status))
		return;
	snprintf(link, sizeof(link), "%d", pid);
	step = read_name(link);
	if (passes_over) {
		/* Only once, since the same words may come again as a later step. */
		if (*status && *step.text && strcmp(step.text, read_name("last").text) == 0 &&
		    add_link("used", step, false))
			*status = 0;
	} else if (*status && *step.text) {
		stand_for(step);
		add_link("last", step, true);
	} else if (!*status && !is_wrapper) {
		/* A program that goes on may have meant its child to fail. */
		stand_for(own_name);
	}
	errno = saved;
}
