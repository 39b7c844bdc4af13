/* From addresses and mangled names to what a person can read. */
#pragma once

#include "diagnose/tools.h"

struct host_frame {
	char *module;
	uint64_t address; /* of the return, as the module's file counts */
};

/* The caller frees it. The name itself when it is not mangled, or there is no C++ library. */
NEVER_NULL char *symbol_demangle(const char *name);
/* Prints the frames as gdb would, with inlined calls and lines where a module has them. What
 * the symbolizer answers is kept in the folder `memos`. */
void symbols_print_stack(const struct toolbox *tools, const char *memos,
			 const struct host_frame *frames, size_t count);
