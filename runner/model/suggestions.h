/* The names of tests that a user may have meant. No I/O. */
#pragma once

#include "base/buf.h"

enum {
	MOST_SUGGESTIONS = 3
};

/* Start with only `typed` set. It borrows the names. */
struct suggestions {
	const char *typed;
	const char *nearest[MOST_SUGGESTIONS];
	size_t count, distance;
};

void suggestions_weigh(struct suggestions *suggestions, const char *name);
/* "; did you mean A or B?", or `otherwise`. */
NEVER_NULL char *suggestions_text(const struct suggestions *suggestions, const char *otherwise);
