/* Fences a whole program as it exits. */
#include "agents/fence/fence.h"

#include "agents/common/channel.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* glibc's hook for thread-local destructors, which exit runs before any atexit function. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);
extern void *__dso_handle;

static pid_t program;
static int unreported_error;

/* Gives the parent of `pid`, or 0; `is_keeper` tells whether `pid` is the runner's own process. */
static pid_t describe(pid_t pid, bool *is_keeper)
{
	char text[256];
	const char *name_end = NULL;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	if (file && fgets(text, sizeof(text), file))
		name_end = strrchr(text, ')');
	if (file)
		fclose(file);
	*is_keeper = name_end && strstr(text, " (culprit-keeper) ");
	return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_wrapper(pid_t pid)
{
	static const char wrappers[] =
		" sh bash dash ash busybox zsh ksh csh tcsh env time timeout "
		"flock xargs make gmake ninja cmake ctest mpirun mpiexec "
		"orterun prterun mpiexec.hydra hydra_pmi_proxy uv pixi ";
	char link[64], path[PATH_MAX] = "", word[NAME_MAX + 3];
	const char *name;

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (readlink(link, path, sizeof(path) - 1) < 0 || !(name = strrchr(path, '/')))
		return false;
	snprintf(word, sizeof(word), " %.*s ", NAME_MAX, name + 1);
	return strstr(wrappers, word) != NULL;
}

static bool is_the_command(void)
{
	bool is_keeper;

	describe(getppid(), &is_keeper);
	return is_keeper;
}

/* Any other parent is a test, which may have started this process in order to see it fault. */
static bool started_by_wrappers(void)
{
	bool is_keeper = false;

	for (pid_t pid = getppid(); pid > 0;) {
		pid_t parent = describe(pid, &is_keeper);

		if (is_keeper || !is_wrapper(pid))
			break;
		pid = parent;
	}
	return is_keeper || channel_is_ranked();
}

/* Runs before the CUDA runtime's own exit handler, which destroys the evidence. */
static void check_before_teardown(void *unused)
{
	int error;

	if (getpid() != program)
		return;
	foreign_check_libraries();
	if (!context_driver_loaded() || !(fence_in_charge() || started_by_wrappers()))
		return;
	error = context_check();
	if (error && (fence_in_charge() || is_the_command())) {
		fflush(stdout);
		channel_send_fault(error);
	} else {
		unreported_error = error;
	}
}

/* A child that exits with a failure has told its parent, who decides what that means. */
static void report_if_silent(int status, void *unused)
{
	if (unreported_error && status == 0)
		channel_send_fault(unreported_error);
}

void at_exit_init(void)
{
	const char *whole_program = getenv("CULPRIT_FENCE_PROGRAM");

	program = getpid();
	on_exit(report_if_silent, NULL);
	__cxa_thread_atexit_impl(check_before_teardown, NULL, &__dso_handle);
	if (whole_program && is_the_command())
		channel_send_hello();
}
