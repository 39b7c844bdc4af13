/* Source lines for the native frames of a log that gives only addresses. */
#pragma once

#include "config/stacks.h"

/*
 * Asks addr2line about each module of the user's that is on this machine. The modules are only
 * read. It blocks for a few seconds at most, so it is not for the runner's event loop. True if a
 * frame changed.
 */
bool frames_symbolise(struct cause *cause, const struct stacks *stacks);
