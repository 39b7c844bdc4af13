/* Fences a whole program as it exits. */
#include "agents/fence/fence.h"

#include "agents/common/channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* glibc's hook for thread-local destructors, which exit runs before any atexit function. */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);
extern void *__dso_handle;

static pid_t program;
static int unreported_error;
static bool exiting;

/* Runs before the CUDA runtime's own exit handler, which destroys the evidence. */
static void check_before_teardown(void *unused)
{
	int error;

	if (getpid() != program)
		return;
	exiting = true;
	if (fence_in_charge() || lineage_is_the_command())
		channel_send_exiting();
	if (!(cuda_loaded() || hip_started()) ||
	    !(fence_in_charge() || lineage_started_by_wrappers()))
		return;
	error = fence_check();
	if (error && (fence_in_charge() || lineage_is_the_command())) {
		fflush(stdout);
		channel_send_fault(error);
	} else {
		unreported_error = error;
	}
}

/* A child that exits with a failure has told its parent, who decides what that means. */
static void report_if_silent(int status, void *unused)
{
	if (!unreported_error || status != 0)
		return;
	if (!carried_get("CULPRIT_FENCE_RUNNER")) {
		channel_send_fault(unreported_error);
		return;
	}
	/* Only the runner knows which test this program is, so it must see the failure. */
	fflush(NULL);
	dprintf(STDERR_FILENO, "culprit: the program left a GPU fault behind (error %d)\n",
		unreported_error);
	_exit(1);
}

/* The framework's failed tests could pass for the reason, and their excuse would cover this. */
void at_exit_sees_status(int status)
{
	static const char notice[] = "\001failed at exit";

	if (exiting && status != 0 && fence_in_charge())
		fence_relay(notice, sizeof(notice) - 1);
}

void at_exit_init(void)
{
	const char *whole_program = getenv("CULPRIT_FENCE_PROGRAM");

	program = getpid();
	on_exit(report_if_silent, NULL);
	__cxa_thread_atexit_impl(check_before_teardown, NULL, &__dso_handle);
	if (whole_program && lineage_is_the_command())
		channel_send_hello();
}
