/* Finds out the facts about a file that a tree's process used (model/inputs.h). It judges nothing.
 */
#pragma once

#include "model/inputs.h"
#include "tree/finder.h"

/* `file` is how it was found, and is zeroed if it was missing. *package may be set to NULL. */
unsigned finder_facts(struct finder *finder, const char *path, const struct file_state *file,
		      const struct package **package);
/* Python checks bytecode against its source, so that is what counts. NULL for any other file. */
char *source_of_bytecode(const struct places *places, const char *path);
