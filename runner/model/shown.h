/* Raw text from a suite, as the journal and the reports hold it. */
#pragma once

#include "base/span.h"

/* A framework's id: clean, on one line, and redacted. Names that differ are never shown alike. */
NEVER_NULL char *shown_name(const char *raw);
/* What this process made that name from, or else the name itself. It must not be shown or stored.
 */
NEVER_NULL const char *real_name(const char *shown);
/* Whether `given`, from a user or an earlier run, is that test's name with or without its secrets.
 */
bool name_is(const char *given, const char *shown);
/* Clean, redacted and short; NULL for no text. */
char *shown_note(struct span text);
