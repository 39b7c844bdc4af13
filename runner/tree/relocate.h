/* Moving the paths in commands and variables from the user's checkout to another tree. */
#pragma once

#include "base/command.h"
#include "tree/places.h"

#define PATH_ENDINGS " \t\r\n:;,'\"`()<>|&="

struct relocation {
	const char *from; /* the checkout */
	const char *to;
	const struct places *places; /* may be NULL */
};

/*
 * Replaces each mention of the checkout in `text`, except in paths of what merely lives there, such
 * as a virtual environment.
 */
NEVER_NULL char *relocate_text(const struct relocation *move, const char *text);
/* The same for each value; lists of paths are also followed through links and out of `cwd`. */
void relocate_environment(const struct relocation *move, const char *cwd, struct strvec *env);
/* The same for its arguments and its folder, which is absolute. Its variables have been moved. */
void relocate_command(const struct relocation *move, struct command *command);
