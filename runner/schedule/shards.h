/* Dividing a suite among machines. No I/O. */
#pragma once

#include "base/alloc.h"

/*
 * Gives each of `count` tests a shard from 1 to `shards`, balancing `seconds` (0: unknown). The
 * plan depends on the names and the seconds alone, not on their order, so every machine reaches it.
 */
void shards_plan(const char *const *names, const double *seconds, size_t count, int shards,
		 int *shard_of);
