/* From addresses and mangled names to what a person can read. */
#pragma once

#include "diagnose/tools.h"

/* The caller frees it. The name itself when it is not mangled, or there is no C++ library. */
NEVER_NULL char *symbol_demangle(const char *name);
/* Appends the frames of an agent's record of a stack, with inlined calls and lines where a module
 * has them. What the symbolizer answers is kept in the folder `memos`. */
void symbols_read_stack(const struct toolbox *tools, const char *memos, struct span record,
			struct cause *cause);
/* Prints those frames as gdb would. */
void symbols_print_stack(const struct toolbox *tools, const char *memos, struct span record);
