/* The functions of libc that this library stands in front of. Each passes on what is not ours. */
#include "agents/fence/fence.h"

#include "agents/common/crash.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* A hook has a C name of its own, since fortified headers define some of these inline. */
#define HOOK(type, name, ...)                                                                      \
	static type (*next_##name)(__VA_ARGS__);                                                   \
	__attribute__((visibility("default"))) type hook_##name(__VA_ARGS__) __asm__(#name);       \
	type hook_##name(__VA_ARGS__)
/* Another library's constructor may call a hook before ours has run. */
#define NEXT(name) ((__typeof__(next_##name))find_next((void **)&next_##name, #name))

static void *find_next(void **known, const char *name)
{
	if (!*known)
		*known = dlsym(RTLD_NEXT, name);
	return *known;
}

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

static pid_t reaped(pid_t pid, int *status)
{
	excused_reaped(pid, status);
	if (pid > 0 && status)
		driver_reaped(pid, *status);
	return pid;
}

HOOK(pid_t, wait, int *status)
{
	return reaped(NEXT(wait)(status), status);
}

HOOK(pid_t, waitpid, pid_t pid, int *status, int options)
{
	return reaped(NEXT(waitpid)(pid, status, options), status);
}

HOOK(pid_t, wait3, int *status, int options, struct rusage *usage)
{
	return reaped(NEXT(wait3)(status, options, usage), status);
}

HOOK(pid_t, wait4, pid_t pid, int *status, int options, struct rusage *usage)
{
	return reaped(NEXT(wait4)(pid, status, options, usage), status);
}

HOOK(int, system, const char *command)
{
	int status;

	excused_before_child();
	step_starts("/bin/sh", (char *[]){"sh", NULL}, environ, false);
	status = NEXT(system)(command);
	reaped(1, &status);
	return status;
}

/*
 * vfork runs no fork handler, but its child gets here and shares the memory. The hooks are weak
 * since takeover.so, which only first passes have, brings its own.
 */
#define START_HOOK(name, arguments, env, replaces, ...)                                            \
	__attribute__((weak)) int hook_##name(__VA_ARGS__) __asm__(#name);                         \
	HOOK(int, name, __VA_ARGS__)                                                               \
	{                                                                                          \
		excused_before_child();                                                            \
		step_starts(path, argv, env, replaces);                                            \
		return NEXT(name) arguments;                                                       \
	}
#define SPAWN_HOOK(name)                                                                           \
	START_HOOK(name, (pid, path, actions, attributes, argv, env), env, false, pid_t *pid,      \
		   const char *path, const posix_spawn_file_actions_t *actions,                    \
		   const posix_spawnattr_t *attributes, char *const argv[], char *const env[])
START_HOOK(execve, (path, argv, env), env, true, const char *path, char *const argv[],
	   char *const env[])
START_HOOK(execv, (path, argv), environ, true, const char *path, char *const argv[])
START_HOOK(execvp, (path, argv), environ, true, const char *path, char *const argv[])
SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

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
	(void)NEXT(execve);
	(void)NEXT(execv);
	(void)NEXT(execvp);
}

/*
 * AddressSanitizer insists on being the first library, so that its allocator wins. This one has no
 * allocator. The runner says the same in ASAN_OPTIONS, which a wrapper script may replace.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
