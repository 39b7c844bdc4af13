/*
 * Memory for what an agent keeps from its start. valgrind would report the heap's as a leak of the
 * program's. Both give NULL when none is left.
 */
#pragma once

#include <stddef.h>

/* Zeroed. */
void *lasting_room(size_t size);
char *lasting_copy(const char *text);
