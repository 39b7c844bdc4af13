/* Telling files that are not text from those that are, to say what the user gave us. */
#pragma once

#include "base/span.h"

/* The format of a file that starts with `head`, such as "a zip archive"; NULL if none is known. */
const char *binary_format(struct span head);
/* Whether decoded text is too full of control bytes to be any. NULs pad real logs. */
bool looks_binary(struct span text);
