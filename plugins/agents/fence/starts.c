/*
 * The functions of libc that start a program, or change the user for one. vfork runs no fork
 * handler, but its child gets here and shares the memory, so it must not allocate.
 */
#include "agents/fence/fence.h"

#include "agents/fence/bare_syscall.h"
#include "agents/fence/hook.h"

#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The copy lies in the caller's frame. */
#define CARRY_INTO(env)                                                                            \
	do {                                                                                       \
		size_t room = carried_room(env);                                                   \
		(env) = room ? carried_add(alloca(room), env) : (env);                             \
	} while (0)

__attribute__((weak)) void program_starts(const char *program)
{
}

static void before_start(const char *path)
{
	excused_before_child();
	if (path)
		program_starts(path);
}

#define BEFORE_EXEC(path, argv, env)                                                               \
	do {                                                                                       \
		before_start(path);                                                                \
		step_gives_way(argv, env);                                                         \
		CARRY_INTO(env);                                                                   \
	} while (0)

#define EXEC_HOOK(name, type, path)                                                                \
	HOOK(int, name, type program, char *const argv[], char *const env[])                       \
	{                                                                                          \
		BEFORE_EXEC(path, argv, env);                                                      \
		return NEXT(name)(program, argv, env);                                             \
	}
EXEC_HOOK(execve, const char *, program)
EXEC_HOOK(execvpe, const char *, program)
EXEC_HOOK(fexecve, int, NULL)

/* Looking libc's own up may allocate, and an allocator calls this while it holds its lock. */
HOOK(long, syscall, long number, void *a, char *const *b, char *const *c, char *const *d, void *e,
     void *f)
{
	if (number == SYS_execve)
		BEFORE_EXEC(a, b, c);
	else if (number == SYS_execveat)
		BEFORE_EXEC(NULL, c, d);
	if (next_syscall)
		return next_syscall(number, a, b, c, d, e, f);
	return bare_syscall(number, (long)a, (long)b, (long)c, (long)d, (long)e, (long)f);
}

STAND_IN(int, execv, const char *path, char *const argv[])
{
	return hook_execve(path, argv, environ);
}

STAND_IN(int, execvp, const char *file, char *const argv[])
{
	return hook_execvpe(file, argv, environ);
}

static int exec_listed(__typeof__(hook_execve) *exec, const char *path, const char *first,
		       va_list rest, bool has_env)
{
	size_t count = 1;
	va_list ahead;
	char **argv;

	va_copy(ahead, rest);
	for (const char *word = first; word; word = va_arg(ahead, const char *))
		count++;
	va_end(ahead);
	argv = alloca(count * sizeof(*argv));
	for (size_t at = 0; at < count; at++)
		argv[at] = at ? va_arg(rest, char *) : (char *)first;
	return exec(path, argv, has_env ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, exec, has_env)                                                             \
	STAND_IN(int, name, const char *path, const char *first, ...)                              \
	{                                                                                          \
		va_list rest;                                                                      \
		int failed;                                                                        \
                                                                                                   \
		va_start(rest, first);                                                             \
		failed = exec_listed(exec, path, first, rest, has_env);                            \
		va_end(rest);                                                                      \
		return failed;                                                                     \
	}
LIST_HOOK(execl, hook_execve, false)
LIST_HOOK(execle, hook_execve, true)
LIST_HOOK(execlp, hook_execvpe, false)

#define SPAWN_HOOK(name)                                                                           \
	HOOK(int, name, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,   \
	     const posix_spawnattr_t *attributes, char *const argv[], char *const env[])           \
	{                                                                                          \
		char *const *given = env;                                                          \
		int error;                                                                         \
                                                                                                   \
		before_start(path);                                                                \
		step_starts_child(argv, env);                                                      \
		CARRY_INTO(env);                                                                   \
		error = NEXT(name)(pid, path, actions, attributes, argv, env);                     \
		if (!error && pid)                                                                 \
			children_add(*pid, argv, given, OUTPUT_NOT_KEPT);                          \
		return error;                                                                      \
	}
SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

/* Its child's id stays unknown, so the calling thread's stands in for it. */
HOOK(int, system, const char *command)
{
	char *carrying = carried_command(command);
	pid_t thread = (pid_t)syscall(SYS_gettid);
	int status;

	before_start(NULL);
	children_add(thread, (char *[]){"sh", "-c", (char *)command, NULL}, environ,
		     OUTPUT_NOT_KEPT);
	status = NEXT(system)(carrying ? carrying : command);
	child_reaped(thread, &status);
	free(carrying);
	return status;
}

HOOK(FILE *, popen, const char *command, const char *mode)
{
	char *carrying = carried_command(command);
	FILE *stream = NEXT(popen)(carrying ? carrying : command, mode);

	free(carrying);
	return stream;
}

HOOK(int, setuid, uid_t user)
{
	step_changes_user(user);
	return NEXT(setuid)(user);
}

HOOK(int, setreuid, uid_t real, uid_t user)
{
	step_changes_user(user);
	return NEXT(setreuid)(real, user);
}

HOOK(int, setresuid, uid_t real, uid_t user, uid_t saved)
{
	step_changes_user(user);
	return NEXT(setresuid)(real, user, saved);
}

void starts_init(void)
{
	(void)NEXT(execve);
	(void)NEXT(execvpe);
	(void)NEXT(syscall);
}
