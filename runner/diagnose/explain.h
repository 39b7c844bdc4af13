/* The root cause in a log of which nothing else is known. */
#pragma once

#include "config/stacks.h"

/*
 * Reads `fd`, which may give gzip, to its end in bounded memory, and closes it; `name` is for
 * messages. *out is the caller's, and its kind is none when the log shows no failure. `root` may be
 * NULL. It may run addr2line, so it blocks.
 */
int log_explain(struct cause **out, struct stacks *stacks, int fd, const char *name,
		const char *root, struct error *err);
/* The same for text that is at hand, without running anything. `root` may be NULL. */
NEVER_NULL struct cause *text_explain(struct stacks *stacks, struct span text, const char *root);
