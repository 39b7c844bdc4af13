/* Naming a suite that a script started, so that history finds it again in the next run. No I/O. */
#pragma once

#include "config/stacks.h"
#include "schedule/suite.h"

/* `command` is how the script started it; `root` is the checkout, and may be NULL. */
NEVER_NULL char *started_suite_name(const struct suite_spec *script, const struct command *command,
				    const char *root, const struct stacks *stacks);
