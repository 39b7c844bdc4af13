/* Where a person should look: the user's own line, and the stretch of the stack that leads to it.
 */
#pragma once

#include "model/run.h"

struct place {
	const char *file; /* NULL when nothing is known */
	int line;
	bool is_definition; /* only where the test begins */
};

/* Positions among a cause's frames. */
struct stretch {
	size_t start, end; /* without what printed the stack, and what called the test */
	size_t test;       /* the test's own frame, or SIZE_MAX */
};

/* The strings are borrowed from the test, which must have failed. */
struct place place_of_failure(const struct test *test);
struct stretch stretch_of_failure(const struct test *test);
/* Whether it is the project's code, be that an installed copy. */
bool frame_is_users(const struct frame *frame);
/* Its path in the checkout if it has one, and otherwise as it was printed. May be NULL. */
const char *frame_file(const struct frame *frame);
