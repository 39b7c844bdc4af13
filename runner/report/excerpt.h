/* A failed test's cause in a few safe lines. */
#pragma once

#include "model/run.h"

/* One line, such as "Illegal memory access in kernel gather at gather.cu:41". */
void failure_title(struct buf *out, const struct test *test);
/* The gist of the message, then the few frames that matter. */
void failure_excerpt(struct buf *out, const struct test *test);
/* Whether those say so little that only the output can help. */
bool failure_needs_output(const struct test *test);
/* The last lines that the test printed itself, beyond its message. `folder` may be NULL. */
void failure_output(struct buf *out, const struct test *test, const char *folder);
