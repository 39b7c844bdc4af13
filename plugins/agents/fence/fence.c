#include "agents/fence/fence.h"

#include "agents/common/channel.h"
#include "agents/common/crash.h"
#include "agents/common/programs.h"
#include "agents/common/variables.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char **fence_arguments;
static pid_t owner;
static char rank_prefix[16];

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void fence_init(int argc, char **argv)
{
	const char *mode = getenv("CULPRIT_FENCE");

	hooks_init();
	if (!mode)
		return;
	fence_arguments = argv;
	variables_init(argc, argv);
	wrapped_init();
	channel_init();
	at_exit_init();
	/* An interpreter's native stack is the same whichever line of a script crashed. */
	if (crash_init(getenv("CULPRIT_CRASH_DIR")) && !this_program_is_interpreter() &&
	    lineage_started_by_wrappers())
		crash_watch(false);
	if (strncmp(mode, "gtest:", 6) == 0)
		gtest_init(mode + 6);
	else if (strncmp(mode, "report:", 7) == 0)
		report_init(mode + 7);
	step_init(argc, argv);
	carried_init();
}

void fence_take_charge(void)
{
	owner = getpid();
	snprintf(rank_prefix, sizeof(rank_prefix), "%d ", channel_rank());
	channel_hide();
	unsetenv("CULPRIT_FENCE");
	unsetenv("CULPRIT_FENCE_PROGRAM");
	unsetenv("CULPRIT_FENCE_LINES");
	unsetenv("CULPRIT_CRASH_DIR");
	carried_stop();
	crash_watch(true);
	/* So that a crash does not lose the test's last lines. */
	fflush(stdout);
	setvbuf(stdout, NULL, _IOLBF, 0);
	channel_send_hello();
}

bool fence_in_charge(void)
{
	return owner == getpid();
}

void fence_end_child(bool passed)
{
	fflush(NULL);
	_exit(!passed);
}

void fence_relay(const char *bytes, size_t len)
{
	channel_send(rank_prefix, bytes, len);
}

static int read_load_count(struct dl_phdr_info *info, size_t size, void *count)
{
	*(unsigned long long *)count = info->dlpi_adds;
	return 1;
}

unsigned long long libraries_loaded(void)
{
	unsigned long long count = 0;

	dl_iterate_phdr(read_load_count, &count);
	return count;
}

int fence_check(void)
{
	int error = cuda_check();

	return error ? error : hip_check();
}

void fence_relay_checked(const char *bytes, size_t len, const char *notice)
{
	int error = fence_check();
	char line[64];

	/* Waiting for the GPU prints what its kernels printed, so this comes second. */
	fflush(stdout);
	fflush(stderr);
	if (error)
		channel_send_fault(error);
	if (error && notice)
		fence_relay(line, (size_t)snprintf(line, sizeof(line), "%s%d", notice, error));
	fence_relay(bytes, len);
	if (error)
		_exit(1);
}
