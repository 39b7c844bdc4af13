/*
 * What a shell script or a Makefile may do with the answers of the programs that it runs. This is
 * no parser: it knows no quoting, and takes whatever it does not understand for a use.
 */
#pragma once

#include "base/strvec.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct listening {
	bool to_status; /* as in `if tool` or `tool && MODE=fused` */
	bool to_output; /* as in `MODE=$(tool)` or `tool | read MODE` */
};

/* `plain` are wildcards for the commands that cannot be the project's, such as `test`. */
struct listening shell_text_listens(const char *text, const struct strvec *plain);
/* The text after the first `$(`, `<(` or backquote of a line, or NULL. */
const char *shell_substitution(const char *line);
/* The first place where `word` stands with no letter, digit or underscore beside it, or NULL. */
const char *text_find_word(const char *text, const char *word);
