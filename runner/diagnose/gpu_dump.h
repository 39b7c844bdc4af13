/* The core dumps that the CUDA driver writes, which are ELF files. */
#pragma once

#include "base/span.h"

/* The kernel in which the dump stopped, or NULL. It points into `dump`. */
const char *gpu_dump_kernel(struct span dump);
