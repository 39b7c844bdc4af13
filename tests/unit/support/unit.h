/* cmocka, with the headers that it expects first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void assert_contains(const char *text, const char *part);
/* The next number of a sequence that `state` began as the seed of. */
int seeded_below(uint64_t *state, int limit);
/* A new empty folder, which the caller removes and frees. */
char *temporary_folder(void);
