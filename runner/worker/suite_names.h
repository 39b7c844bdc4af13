/* Naming a suite that a script started, so that history finds it again in the next run. No I/O. */
#pragma once

#include "config/stacks.h"
#include "schedule/suite.h"

struct suite_origin {
	const struct suite_spec *script;
	const struct command *command; /* that the script started */
	/* For a call inside that program: its words, and the variables that the program has set. */
	const struct strvec *call, *variables;
};

/* Appends the variables and arguments that the script gave it, but for those that vary by run. */
void started_suite_choices(const struct suite_origin *origin, const char *root,
			   const struct stacks *stacks, struct strvec *choices);
/* `root` is the checkout, and may be NULL. */
NEVER_NULL char *started_suite_name(const struct suite_origin *origin, const char *root,
				    const struct stacks *stacks);
