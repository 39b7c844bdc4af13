/*
 * crash.so is the recorder of crashes for the Python agent. It also steps in front of Python's
 * faulthandler, so that of threads which crash together, one gets to print its stack in peace.
 */
#include "agents/common/crash.h"

#include <stddef.h>
#include <stdint.h>

#define EXPORTED(name, ...)                                                                        \
	__attribute__((visibility("default"))) void name(__VA_ARGS__);                             \
	void name(__VA_ARGS__)

enum {
	NEAREST_BYTES = 512
};

static struct sigaction noted[NSIG];
static sighandler_t faulthandler;

int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return sigaction(number, action, old);
}

/*
 * Libraries take this for faulthandler, and call or restore it as a handler with one argument. So
 * `info` is never read, and `context` only where the kernel would have put it.
 */
static void on_signal_first(int number, siginfo_t *info, void *context)
{
	uintptr_t distance = (uintptr_t)context - (uintptr_t)__builtin_frame_address(0);

	crash_record(number, distance < NEAREST_BYTES ? context : NULL);
	faulthandler(number);
	sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	raise(number);
}

/* Called again in each fork that runs tests. */
EXPORTED(culprit_watch_crashes, const char *folder)
{
	if (crash_init(folder))
		crash_watch(true);
}

/* Before faulthandler is turned off, which also removes any handler that was put on top of it. */
EXPORTED(culprit_note_handlers, void)
{
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &noted[number]);
}

/* Just after faulthandler has been turned on. */
EXPORTED(culprit_go_first, void)
{
	for (int number = 1; number < NSIG; number++) {
		sighandler_t before = noted[number].sa_handler;
		struct sigaction now;

		if (sigaction(number, NULL, &now) != 0)
			continue;
		if (before != SIG_DFL && before != now.sa_handler) {
			sigaction(number, &noted[number], NULL);
		} else if (crash_stands_in(number) && !(now.sa_flags & SA_SIGINFO)) {
			faulthandler = now.sa_handler;
			crash_set_handler(number, on_signal_first);
		}
	}
	/* That of faulthandler has no room for the unwinder. */
	crash_widen_signal_stack();
}
