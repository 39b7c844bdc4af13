/* The test frameworks that culprit can drive. */
#pragma once

#include "exec/framework.h"

extern const struct framework pytest_framework, unittest_framework, ctest_framework,
	gtest_framework, catch2_framework, doctest_framework, command_framework;

/* By `name`, or when that is NULL, the first that recognises the command. */
const struct framework *framework_choose(const char *name, const struct command *command,
					 struct error *err);
