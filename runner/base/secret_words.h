/* What a name or a value, taken alone, says about being a secret. */
#pragma once

#include "base/span.h"

#include <ctype.h>

enum {
	SHORTEST_KEY = 6 /* --sort-key=id is a setting */
};

static inline bool is_name_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static inline bool is_quote(char c)
{
	return c == '\'' || c == '"';
}

/* Whether `word`, in lower case, is the last of a name such as api_key, X-Api-Key or apiKey. */
bool ends_in_word(struct span name, const char *word);
bool is_password_flag(struct span name);
/* Whether the value of a flag, parameter or assignment of this name is a secret. */
bool is_secret_flag(struct span name);
/* Whether the name can mean little else, as api_key and unlike cache_key or pad_token. */
bool names_credential(struct span name);
/* Prose says "the --token option", and a usage line "--token TOKEN". */
bool is_plain_word(struct span word);
/* Whether it holds a stretch that no person would have chosen as a name. */
bool looks_generated(struct span value);
