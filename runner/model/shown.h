/* Raw text from a suite, as the journal and the reports hold it. */
#pragma once

#include "base/span.h"

/* A framework's id: clean, on one line, and redacted. */
NEVER_NULL char *shown_name(const char *raw);
/* Clean, redacted and short; NULL for no text. */
char *shown_note(struct span text);
