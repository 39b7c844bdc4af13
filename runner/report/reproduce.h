/* The commands that reproduce a failure when they are pasted into a fresh checkout. */
#pragma once

#include "model/run.h"

/* Clean lines for a POSIX shell, with no secret in them. An imported test has neither. */
struct commands {
	char *own;      /* the project's, which needs no culprit; NULL if it is not known */
	char *repro;    /* `culprit repro`, where the other may not do; else NULL */
	char *addition; /* with both: what to say between them */
};

struct commands reproduce_commands(const struct run *run, const struct test *test);
/* The command that searches the diff with time enough; NULL unless the search ran out of it. */
char *search_command(const struct run *run, const struct test *test);
/* The one that is sure to do, or NULL. */
const char *commands_best(const struct commands *commands);
void commands_release(struct commands *commands);
