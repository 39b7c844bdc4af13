#include "agents/common/programs.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char wrappers[] = " sh bash dash ash busybox zsh ksh csh tcsh env time timeout "
			       "flock xargs make gmake ninja cmake ctest mpirun mpiexec "
			       "orterun prterun mpiexec.hydra hydra_pmi_proxy uv pixi ";
static const char interpreters[] = " python pypy perl ruby node java julia lua luajit R tclsh ";

/* Between spaces. A version, as in python3.12, is no part of the name. */
static void read_name(const char *link, char *word)
{
	char path[PATH_MAX];
	ssize_t got = readlink(link, path, sizeof(path) - 1);
	const char *name;
	size_t len;

	path[got > 0 ? got : 0] = '\0';
	name = strrchr(path, '/');
	len = name ? strcspn(++name, "0123456789") : 0;
	if (name && len <= NAME_MAX && !name[len + strspn(name + len, "0123456789.t")])
		stpcpy(mempcpy(stpcpy(word, " "), name, len), " ");
	else
		stpcpy(word, "/");
}

bool program_is_among(pid_t pid, const char *names)
{
	static char *own;
	char link[64], word[NAME_MAX + 3];
	bool is_own = pid == getpid();

	if (is_own && own)
		return strstr(names, own);
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	read_name(link, word);
	if (is_own)
		own = strdup(word);
	return strstr(names, word);
}

bool program_is_wrapper(pid_t pid)
{
	return program_is_among(pid, wrappers);
}

bool program_is_interpreter(pid_t pid)
{
	return program_is_wrapper(pid) || program_is_among(pid, interpreters);
}
