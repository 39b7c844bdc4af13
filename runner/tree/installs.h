/*
 * A build of trunk that installs itself into a Python environment puts trunk's code in place of the
 * change's, for this run's reruns and for all later runs.
 */
#pragma once

#include "base/command.h"

/* Whether the text of a build command shows that it would. */
bool build_installs_into_shared_python(const char *build);
/* A file that records such an install in an environment that the command may use, or NULL. */
char *trunk_install_find(const struct command *command);
