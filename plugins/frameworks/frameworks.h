/* The test frameworks that culprit can drive. */
#pragma once

#include "exec/framework.h"

/* Those that are written in C, in the order in which they are tried. */
#define EACH_FRAMEWORK(X) X(pytest) X(unittest) X(ctest) X(gtest) X(catch2) X(doctest)

#define DECLARE_FRAMEWORK(name) extern const struct framework name##_framework;
EACH_FRAMEWORK(DECLARE_FRAMEWORK)
/* Takes whatever no other recognises. */
DECLARE_FRAMEWORK(command)

/* Their names, ending at NULL. */
extern const char *const framework_names[];

struct descriptions;

/*
 * By `name`, or when that is NULL, the first that recognises the command: among the project's `own`
 * descriptions (optional), those above, and the shipped descriptions.
 */
const struct framework *framework_choose(const struct descriptions *own, const char *name,
					 const struct command *command, struct error *err);
/*
 * For a command that none recognises: with the same program file and this many of its first words,
 * none will, whatever follows. 0 if any word may matter.
 */
int framework_deciding_words(const struct descriptions *own, const struct command *command);
