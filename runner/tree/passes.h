/*
 * The tests that have passed in a kept build since its home and caches were last emptied. One that
 * passed only once may have left something there that it trips over.
 */
#pragma once

#include "base/strmap.h"
#include "base/strvec.h"

struct pass {
	char *key;    /* a hash, since a name may hold a secret */
	double ended; /* its first in this run; below 0 if it has none */
	bool is_inherited, is_repeated;
};

struct passes {
	VEC(struct pass) tests;
	struct strmap positions;
};

void passes_read(struct passes *passes, const char *slot);
/* False if they could not be written. */
bool passes_write(const struct passes *passes, const char *slot);
void passes_forget(const char *slot);
void passes_release(struct passes *passes);

void passes_add(struct passes *passes, const char *test, double started, double ended);
bool passes_have_from_this_run(const struct passes *passes, const char *test);
/* It passed in an earlier run, and never with what that left. */
bool passes_doubt(const struct passes *passes, const char *test);
