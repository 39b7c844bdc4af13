/* Whose a file is: a third party's package's, the project's, or a copy of one that the change
 * edits. */
#pragma once

#include "tree/finder.h"

/* `known` are the facts of its place. Sets *package if one owns it. */
unsigned facts_of_origin(struct finder *finder, const char *path, const struct file_state *file,
			 unsigned known, const struct package **package);
