/* The versions of what a suite runs on, so that a later run can tell what has drifted. */
#pragma once

#include "base/command.h"

/* Appends "NAME VERSION" for its Python's and conda's packages and the system's libraries. Blocks.
 */
void versions_list(const struct command *command, struct strvec *versions);
/* Appends "NAME THEN NOW" for each name whose version differs; "none" stands for a missing one. */
void versions_compare(const struct strvec *then, const struct strvec *now, struct strvec *drift);
