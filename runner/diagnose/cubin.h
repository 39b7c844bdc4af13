/* What a compiled GPU module says of one of its kernels. */
#pragma once

#include "base/span.h"

/* A hash of its instructions and constants; 0 if the module has no such kernel. */
uint64_t cubin_code_hash(struct span cubin, const char *kernel);
/* Whether the module has `__device__` variables, or uses the device's heap. */
bool cubin_has_variables(struct span cubin);
/* Calls `visit` for each row of its line table, from its definition on. There may be none. */
void cubin_each_line(struct span cubin, const char *kernel,
		     void (*visit)(void *context, const char *file, int line), void *context);
