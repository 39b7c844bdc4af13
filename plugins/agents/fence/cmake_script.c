/* Reads a script of `cmake -P` for what it may have left out. */
#include "agents/fence/fence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_any(const char *line, const char *const texts[])
{
	while (*texts && !strcasestr(line, *texts))
		texts++;
	return *texts;
}

/* None of its commands is in a loop, a function or another file, and the last has only one way to
 * fail after it. */
bool cmake_script_is_through(const char *path, int children)
{
	static const char *const hiders[] = {"endfunction", "endmacro", "include(", "include (",
					     NULL};
	static const char *const sequels[] = {"endforeach", "endwhile", "file(", NULL};
	static const char *const checks[] = {"FATAL_ERROR", "SEND_ERROR", "ERROR_IS_FATAL", NULL};
	FILE *script = fopen(path, "re");
	char *line = NULL;
	size_t room = 0;
	int commands = 0, later_checks = 0;
	bool has_more = false, in_call = false;

	while (script && getline(&line, &room, script) > 0) {
		*strchrnul(line, '#') = '\0';
		if (strcasestr(line, "execute_process")) {
			in_call = true;
			later_checks = 0;
		}
		/* Elsewhere, COMMAND is the name of a variable. */
		for (const char *at = line; in_call && (at = strstr(at, "COMMAND")); at++)
			commands +=
				(at == line || strchr(" \t(", at[-1])) && strchr(" \t\r\n", at[7]);
		in_call &= !strstr(line, ")\n");
		later_checks += has_any(line, checks);
		has_more |= has_any(line, hiders) || (commands && has_any(line, sequels));
	}
	if (script)
		fclose(script);
	free(line);
	return commands && commands <= children && !has_more && later_checks <= 1;
}
