/* Moving the paths in commands and variables from the user's checkout to another tree. */
#pragma once

#include "base/strvec.h"

struct relocation {
	const char *from; /* the checkout */
	const char *to;
};

/*
 * Replaces each mention of the checkout in `text`, except in paths of what merely lives there, such
 * as a virtual environment.
 */
NEVER_NULL char *relocate_text(const struct relocation *move, const char *text);
/* The same for each value; lists of paths are also followed through links and out of `cwd`. */
void relocate_environment(const struct relocation *move, const char *cwd, struct strvec *env);
