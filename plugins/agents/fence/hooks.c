/* Stands in front of the functions by which a process writes, waits and ends. */
#include "agents/fence/fence.h"

#include "agents/common/crash.h"
#include "agents/fence/hook.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

HOOK(int, connect, int fd, const struct sockaddr *address, socklen_t len)
{
	return gtest_connects(fd, address) ? 0 : NEXT(connect)(fd, address, len);
}

HOOK(ssize_t, write, int fd, const void *bytes, size_t len)
{
	if (callers_write(fd, bytes, len) || gtest_writes(fd, bytes, len) ||
	    report_writes(fd, bytes, len))
		return (ssize_t)len;
	return NEXT(write)(fd, bytes, len);
}

HOOK(ssize_t, writev, int fd, const struct iovec *pieces, int count)
{
	size_t taken = 0;
	int i = 0;

	for (; i < count && report_writes(fd, pieces[i].iov_base, pieces[i].iov_len); i++)
		taken += pieces[i].iov_len;
	return i > 0 ? (ssize_t)taken : NEXT(writev)(fd, pieces, count);
}

/* GoogleTest calls vprintf, which a compiler may turn into any of these. */
HOOK(int, vprintf, const char *format, va_list values)
{
	gtest_prints(format);
	return NEXT(vprintf)(format, values);
}

HOOK(int, vfprintf, FILE *file, const char *format, va_list values)
{
	gtest_prints(format);
	return NEXT(vfprintf)(file, format, values);
}

HOOK(int, __vprintf_chk, int flag, const char *format, va_list values)
{
	gtest_prints(format);
	return NEXT(__vprintf_chk)(flag, format, values);
}

HOOK(int, __vfprintf_chk, FILE *file, int flag, const char *format, va_list values)
{
	gtest_prints(format);
	return NEXT(__vfprintf_chk)(file, flag, format, values);
}

#define EXIT_HOOK(name, runs_handlers)                                                             \
	HOOK(void, name, int status)                                                               \
	{                                                                                          \
		at_exit_sees_status(status);                                                       \
		if (!(runs_handlers))                                                              \
			step_leaves(status);                                                       \
		NEXT(name)(status);                                                                \
	}
EXIT_HOOK(exit, true)
EXIT_HOOK(_exit, false)
EXIT_HOOK(_Exit, false)

pid_t child_reaped(pid_t pid, int *status)
{
	excused_reaped(pid, status);
	if (pid > 0 && status)
		driver_reaped(pid, *status);
	return pid;
}

HOOK(pid_t, wait, int *status)
{
	return child_reaped(NEXT(wait)(status), status);
}

HOOK(pid_t, waitpid, pid_t pid, int *status, int options)
{
	return child_reaped(NEXT(waitpid)(pid, status, options), status);
}

HOOK(pid_t, wait3, int *status, int options, struct rusage *usage)
{
	return child_reaped(NEXT(wait3)(status, options, usage), status);
}

HOOK(pid_t, wait4, pid_t pid, int *status, int options, struct rusage *usage)
{
	return child_reaped(NEXT(wait4)(pid, status, options, usage), status);
}

HOOK(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
	bool to_default = action && action->sa_handler == SIG_DFL;

	if (libc_sigaction(number, action, old) != 0)
		return -1;
	if (old && crash_disguise(old->sa_handler) != old->sa_handler)
		*old = (struct sigaction){.sa_handler = SIG_DFL};
	if (to_default)
		crash_replace_default(number);
	return 0;
}

HOOK(sighandler_t, signal, int number, sighandler_t handler)
{
	sighandler_t old = NEXT(signal)(number, handler);

	if (handler == SIG_DFL)
		crash_replace_default(number);
	return crash_disguise(old);
}

int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return NEXT(sigaction)(number, action, old);
}

void hooks_init(void)
{
	(void)NEXT(sigaction);
	(void)NEXT(signal);
	(void)NEXT(_exit);
	(void)NEXT(_Exit);
	(void)NEXT(connect);
	(void)NEXT(write);
	(void)NEXT(writev);
	(void)NEXT(wait);
	(void)NEXT(waitpid);
	(void)NEXT(wait3);
	(void)NEXT(wait4);
	starts_init();
}

/* As ASAN_OPTIONS says too, unless a static wrapper has replaced that. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
