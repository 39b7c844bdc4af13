/*
 * crash.so is the recorder of crashes for the Python agent. It also steps in front of Python's
 * faulthandler, so that of threads which crash together, one gets to print its stack in peace.
 */
#include "agents/common/crash.h"

#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The Python agent has faulthandler answer this with the stacks of all threads. */
#define DUMP_SIGNAL (SIGRTMIN + 4)

#define EXPORTED(name, ...)                                                                        \
	__attribute__((visibility("default"))) void name(__VA_ARGS__);                             \
	void name(__VA_ARGS__)

enum {
	NEAREST_BYTES = 512,
	MOST_DESCRIPTORS = 1024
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

static bool is_channel(int fd)
{
	static char link[32], path[PATH_MAX];
	const char *name;
	ssize_t len;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	len = readlink(link, path, sizeof(path) - 1);
	path[len > 0 ? len : 0] = '\0';
	name = strrchr(path, '/');
	return name && strcmp(name, "/channel") == 0;
}

/*
 * Into a file, and not the channel that faulthandler was given. Launchers also send SIGTERM, to
 * ranks that only wait for a failed one, and their stacks would pass for that of the failure.
 */
static void record_python_stacks(const char *folder)
{
	static char path[PATH_MAX + 64];
	struct sigaction dump;
	int file;

	if (sigaction(DUMP_SIGNAL, NULL, &dump) != 0 || dump.sa_handler == SIG_DFL ||
	    dump.sa_handler == SIG_IGN || dump.sa_flags & SA_SIGINFO)
		return;
	snprintf(path, sizeof(path), "%s/stopped-python.%d", folder, getpid());
	file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (file < 0)
		return;
	for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
		if (is_channel(fd))
			dup2(file, fd);
	dump.sa_handler(DUMP_SIGNAL);
}

/* Called again in each fork that runs tests. */
EXPORTED(culprit_watch_crashes, const char *folder)
{
	crash_when_terminated(record_python_stacks);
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
