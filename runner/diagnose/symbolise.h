/* Source lines for the native frames of a log that gives only addresses. */
#pragma once

#include "model/cause.h"

/*
 * Asks addr2line about each module that is on this machine. The modules are only read. It blocks
 * for a few seconds at most, so it is not for the runner's event loop. True if a frame changed.
 */
bool frames_symbolise(struct cause *cause);
