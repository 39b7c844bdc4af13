/* make gives up at the first command that fails, which may be a runner whose failures are excused.
 */
#pragma once

#include "base/span.h"

/*
 * The first target at which make failed in `output` and may have left something out, or an empty
 * span. Only the last command of the goal that ends `command`, in a makefile that can be read,
 * leaves nothing.
 */
struct span make_stopped_at(struct span output, struct span command, const char *cwd);
