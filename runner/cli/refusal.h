/* What a command that cannot start leaves in its results folder, which must not stay green. */
#pragma once

#include "model/folder.h"

/*
 * Makes the folder say that a `command`, such as "run", could not start. Its earlier results stay,
 * but are not trusted. The caller must not hold the folder.
 */
void refusal_leave(const char *folder, const char *command, const struct error *why);
/* The same, but only where there are reports to void, and not in what the command was to read. */
void refusal_void_reports(const char *folder, const struct strvec *inputs, const char *command,
			  const struct error *why);
/* Whether a refusal is all that the results hold. */
bool refusal_is_all(const struct results *results);
