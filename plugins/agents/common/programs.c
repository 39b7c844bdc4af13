#include "agents/common/programs.h"

#include "agents/common/memo.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char wrappers[] =
	SHELLS "csh tcsh env time timeout "
	       "flock setsid xargs find make gmake ninja cmake ctest uv pixi" MPI_LAUNCHERS;
static const char interpreters[] =
	" python pypy perl ruby node java julia lua luajit R tclsh gawk mawk ";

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
	char link[64], word[NAME_MAX + 3];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	read_name(link, word);
	return strstr(names, word);
}

bool program_is_wrapper(pid_t pid)
{
	return program_is_among(pid, wrappers);
}

bool program_runs_scripts(pid_t pid)
{
	return program_is_among(pid, interpreters);
}

bool this_program_is_interpreter(void)
{
	static enum {
		UNKNOWN,
		NO,
		YES
	} known;
	uint64_t is_not = memo_hash_of_own("no interpreter");
	char word[NAME_MAX + 3];

	if (known || memo_has(MEMO_START, is_not))
		return known == YES;
	read_name("/proc/self/exe", word);
	known = strstr(wrappers, word) || strstr(interpreters, word) ? YES : NO;
	if (known == NO)
		memo_add(MEMO_START, is_not);
	return known == YES;
}
