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
