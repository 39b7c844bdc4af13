/* Reading the commands of a project's CMake files, without running them. */
#pragma once

#include "frameworks/detect/project.h"

/* `arguments` have no quotes or escapes, and a * in place of each ${VARIABLE}. */
typedef void (*cmake_call_fn)(void *context, const char *command, const struct strvec *arguments);

/* Reports each call, with its command in lower case. Vendored code counts; build folders do not. */
void cmake_each_call(const struct project *project, cmake_call_fn found, void *context);
