/* Staying in the programs that this one starts, although tox or `env -i` has emptied their
 * environment. */
#include "agents/takeover/takeover.h"

#include "agents/fence/fence.h"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

typedef int exec_fn(const char *, char *const[], char *const[]);
typedef int spawn_fn(pid_t *, const char *, const posix_spawn_file_actions_t *,
		     const posix_spawnattr_t *, char *const[], char *const[]);

static exec_fn *real_execve, *real_execvpe;
static spawn_fn *real_spawn, *real_spawnp;

/* One of the two functions is set. */
struct launch {
	exec_fn **exec;
	const char *path;
	char *const *argv;
	spawn_fn **spawn;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

void exec_init(void)
{
	real_execve = (exec_fn *)dlsym(RTLD_NEXT, "execve");
	real_execvpe = (exec_fn *)dlsym(RTLD_NEXT, "execvpe");
	real_spawn = (spawn_fn *)dlsym(RTLD_NEXT, "posix_spawn");
	real_spawnp = (spawn_fn *)dlsym(RTLD_NEXT, "posix_spawnp");
}

static int launch_as_is(const struct launch *launch, char *const env[])
{
	if (!real_execve)
		exec_init();
	reads_note(launch->path);
	step_starts(launch->path, launch->argv, env, !launch->spawn);
	if (launch->spawn)
		return (*launch->spawn)(launch->pid, launch->path, launch->actions,
					launch->attributes, launch->argv, env);
	return (*launch->exec)(launch->path, launch->argv, env);
}

/* All on the stack, since a child of vfork must not allocate. */
static int launch_with_us(const struct launch *launch, char *const env[])
{
	const char *others = "";
	bool named = false;
	size_t count = 0, kept = 0;
	char **whole, *end;

	for (; env && env[count]; count++) {
		named |= strncmp(env[count], "CULPRIT_TAKEOVER=", strlen("CULPRIT_TAKEOVER=")) == 0;
		if (strncmp(env[count], PRELOAD, strlen(PRELOAD)) == 0)
			others = env[count] + strlen(PRELOAD);
	}
	if (!*takeover_variable || (named && strstr(others, "/takeover.so")))
		return launch_as_is(launch, env);
	whole = alloca((count + 3) * sizeof(*whole));
	for (size_t at = 0; at < count; at++)
		if (strncmp(env[at], PRELOAD, strlen(PRELOAD)) != 0)
			whole[kept++] = env[at];
	whole[kept] = alloca(sizeof(PRELOAD) + strlen(others) + 1 + strlen(takeover_library));
	end = stpcpy(stpcpy(whole[kept++], PRELOAD), others);
	if (!strstr(others, "/takeover.so"))
		stpcpy(stpcpy(end, *others ? ":" : ""), takeover_library);
	whole[kept++] = named ? NULL : takeover_variable;
	whole[kept] = NULL;
	return launch_as_is(launch, whole);
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return launch_with_us(&(struct launch){&real_execve, path, argv}, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
	return launch_with_us(&(struct launch){&real_execve, path, argv}, environ);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return launch_with_us(&(struct launch){&real_execvpe, file, argv}, envp);
}

EXPORT int execvp(const char *file, char *const argv[])
{
	return launch_with_us(&(struct launch){&real_execvpe, file, argv}, environ);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
		       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	return launch_with_us(
		&(struct launch){NULL, path, argv, &real_spawn, pid, file_actions, attrp}, envp);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
			const posix_spawn_file_actions_t *file_actions,
			const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	return launch_with_us(
		&(struct launch){NULL, file, argv, &real_spawnp, pid, file_actions, attrp}, envp);
}
