/* The command that reproduces a failure when it is pasted into a fresh checkout. */
#pragma once

#include "model/run.h"

/*
 * Appends one clean line for a POSIX shell, with no secret in it. Where the whole command cannot be
 * given like that, it reads downloaded results instead. Appends nothing for an imported test.
 */
void reproduce_command(struct buf *out, const struct run *run, const struct test *test);
