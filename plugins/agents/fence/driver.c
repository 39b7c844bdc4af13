/* A driver runs steps by rules that we cannot follow, so it may have left some out when it fails.
 */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUILD_TOOLS " make gmake ninja "

static pid_t self;
static char *cmake_script;
static bool cmake_builds, is_test_runner;
static int children;
static bool any_failed, last_failed, side_by_side;

void driver_init(char **argv)
{
	self = getpid();
	/* As in `python -u -m coverage run -m pytest`. */
	for (char **word = argv + 1; *word; word++)
		if (word == argv + 1 || strcmp(word[-1], "-m") == 0)
			is_test_runner |= strcmp(basename(*word), "pytest") == 0 ||
					  strcmp(*word, "unittest") == 0;
	if (strcmp(basename(argv[0]), "cmake") != 0)
		return;
	cmake_builds = argv[1] && strcmp(argv[1], "--build") == 0;
	for (; *argv && !cmake_script; argv++)
		if (strncmp(*argv, "-P", 2) == 0 && ((*argv)[2] || argv[1]))
			cmake_script = strdup((*argv)[2] ? *argv + 2 : argv[1]);
}

void driver_reaped(int status)
{
	int saved = errno;
	siginfo_t unused;

	if (getpid() != self)
		return;
	children++;
	last_failed = status != 0;
	any_failed |= last_failed;
	side_by_side |= last_failed && waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
	errno = saved;
}

/* It has started each of its commands, and none is in a loop or a function. */
static bool cmake_script_is_through(void)
{
	static const char *const repeats[] = {"endforeach", "endwhile", "endfunction", "endmacro",
					      "include("};
	FILE *script = fopen(cmake_script, "re");
	char *line = NULL;
	size_t room = 0;
	int commands = 0;
	bool may_repeat = false, in_call = false;

	while (script && getline(&line, &room, script) > 0) {
		*strchrnul(line, '#') = '\0';
		/* Elsewhere, COMMAND is the name of a variable. */
		in_call |= strcasestr(line, "execute_process") != NULL;
		for (const char *at = line; in_call && (at = strstr(at, "COMMAND")); at++)
			commands +=
				(at == line || strchr(" \t(", at[-1])) && strchr(" \t\r\n", at[7]);
		in_call &= !strstr(line, ")\n");
		for (size_t i = 0; commands && i < sizeof(repeats) / sizeof(*repeats); i++)
			may_repeat |= strcasestr(line, repeats[i]) != NULL;
	}
	if (script)
		fclose(script);
	free(line);
	return commands && commands <= children && !may_repeat;
}

static enum driving own_ending(void)
{
	if (cmake_script)
		return children && !cmake_script_is_through() ? DRIVER_GAVE_UP : DRIVES_NOTHING;
	/* The outermost speaks for them all. */
	if (cmake_builds || lineage_is_among(BUILD_TOOLS))
		return program_is_among(getppid(), BUILD_TOOLS) ? DRIVES_NOTHING : DRIVER_GAVE_UP;
	if (!any_failed || is_test_runner || !program_runs_scripts(self))
		return DRIVES_NOTHING;
	return side_by_side ? DRIVER_HAD_OTHERS : last_failed ? DRIVER_GAVE_UP : DRIVER_WENT_ON;
}

enum driving driver_ending(void)
{
	enum driving ending = getpid() == self ? own_ending() : DRIVES_NOTHING;

	return ending && lineage_started_by_wrappers() ? ending : DRIVES_NOTHING;
}
