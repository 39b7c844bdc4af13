/* What a program's name says of it. The runner's plugins use this too. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define SHELLS " sh bash dash ash busybox zsh ksh "
#define REMOTE_RUNNERS                                                                             \
	" docker podman nerdctl singularity apptainer enroot kubectl ssh sbatch modal bazel "      \
	"bazelisk "
/* Another user or another root cannot open the agent. */
#define CONFINERS " sudo doas su runuser setpriv gosu chroot nsenter bwrap firejail systemd-run "

/* `names` has a space before and after each. */
static inline bool name_is_among(const char *path, const char *names)
{
	const char *name = basename(path);
	size_t len = strlen(name);

	for (const char *at = names; len && (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[len] == ' ')
			return true;
	return false;
}

/* It may run a script where no agent can follow. srun mostly starts the ranks of one program. */
static inline bool command_leaves_reach(char *const argv[])
{
	if (!argv || !*argv)
		return false;
	if (!name_is_among(*argv, " srun "))
		return name_is_among(*argv, REMOTE_RUNNERS CONFINERS);
	for (; *argv; argv++)
		if (name_is_among(*argv, SHELLS "make ") ||
		    (strchr(*argv, '.') && name_is_among(strrchr(*argv, '.'), " .sh .py ")))
			return true;
	return false;
}
