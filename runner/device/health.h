/* Signs that an NVIDIA GPU is at fault. Each gives the problem, which the caller frees, or NULL. */
#pragma once

#include "base/strvec.h"

char *xid_problem(uint64_t xid);
/* Runs a tiny kernel on the GPU of that UUID. It may never return, and leaves CUDA initialised. */
char *kernel_problem(const char *id, const struct strvec *env);
