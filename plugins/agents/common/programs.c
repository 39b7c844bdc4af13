#include "agents/common/programs.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char wrappers[] = " sh bash dash ash busybox zsh ksh csh tcsh env time timeout "
			       "flock xargs make gmake ninja cmake ctest mpirun mpiexec "
			       "orterun prterun mpiexec.hydra hydra_pmi_proxy uv pixi ";
static const char interpreters[] = " python pypy perl ruby node java julia lua luajit R tclsh ";

/* A version, as in python3.12, is no part of the name. */
bool program_is_among(pid_t pid, const char *names)
{
	char link[64], path[PATH_MAX] = "", word[NAME_MAX + 3];
	const char *name;
	size_t len;

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (readlink(link, path, sizeof(path) - 1) < 0 || !(name = strrchr(path, '/')))
		return false;
	len = strcspn(++name, "0123456789");
	snprintf(word, sizeof(word), " %.*s ", len < NAME_MAX ? (int)len : NAME_MAX, name);
	return strspn(name + len, "0123456789.t") == strlen(name + len) && strstr(names, word);
}

bool program_is_wrapper(pid_t pid)
{
	return program_is_among(pid, wrappers);
}

bool program_is_interpreter(pid_t pid)
{
	return program_is_wrapper(pid) || program_is_among(pid, interpreters);
}
