/* The test frameworks that culprit can drive. */
#pragma once

#include "exec/framework.h"

/* In the order in which they are tried. The last takes whatever no other recognises. */
#define EACH_FRAMEWORK(X) X(pytest) X(unittest) X(ctest) X(gtest) X(catch2) X(doctest) X(command)

#define DECLARE_FRAMEWORK(name) extern const struct framework name##_framework;
EACH_FRAMEWORK(DECLARE_FRAMEWORK)

/* Ends at NULL. */
extern const char *const framework_names[];

/* By `name`, or when that is NULL, the first that recognises the command. */
const struct framework *framework_choose(const char *name, const struct command *command,
					 struct error *err);
