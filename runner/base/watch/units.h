/* Which unit each watched thread belongs to, found from its ancestry when it is first seen. */
#pragma once

#include "base/alloc.h"

#include <sys/types.h>

struct units {
	uint64_t first; /* the child's, and that of any process whose ancestry is lost */
	void *threads;  /* a search tree */
};

uint64_t units_find(struct units *units, pid_t thread);
/* Moves the thread's process to `unit`, with the descendants that it starts from now on. */
void units_assign(struct units *units, pid_t thread, uint64_t unit);
