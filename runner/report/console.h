/* Lines for a terminal or a CI log, in which nothing that a test wrote can act. */
#pragma once

#include "base/buf.h"

#include <stdio.h>

/* The values are the terminal's own codes. */
enum colour {
	COLOUR_NONE = 0,
	COLOUR_BOLD = 1,
	COLOUR_DIM = 2,
	COLOUR_RED = 31,
	COLOUR_GREEN = 32,
	COLOUR_YELLOW = 33,
};

struct console {
	FILE *stream;
	bool terminal; /* lines can be redrawn */
	bool coloured;
};

struct console console_on(FILE *stream);
/*
 * Prints our own `tag` in colour, padded to `width`, then the untrusted `text`, whose further lines
 * are indented as far.
 */
void console_print(const struct console *console, enum colour colour, const char *tag, int width,
		   const char *text);
/* Prints "culprit: ..." on standard error, cleaned and with secrets redacted. */
void console_warn(const char *format, ...) PRINTF_LIKE(1, 2);
