/* Keeps passwords, keys and tokens out of everything that is stored or shown. */
#pragma once

#include "base/strvec.h"

#define REDACTED "***"
/* A value this long may be a secret whatever its variable is called, unless the user wrote it. */
enum {
	SHORTEST_UNNAMED_SECRET = 16
};

bool secret_name(const char *variable);
/* Whether a value is that long. The path of the checkout, `root`, does not count. */
bool secret_length(const char *value, const char *root);
/* Whether it has that many letters and digits in a row, which options and their values have not. */
bool secret_word_in(const char *value);
/* Remembers the secrets of an environment for the rest of the process. */
void secrets_learn(const struct strvec *env);
/* The same for those in a command's words: URLs, assignments and the values of flags. */
void secrets_learn_words(const struct strvec *words);
void secrets_add(const char *value);
/*
 * Replaces with *** each known secret, also escaped or shortened, and whatever stands as a password
 * in a URL or as the value of a flag such as --api-key=.
 */
void secrets_redact(struct buf *text);
/* Whether `redacted` could have been made from `text`, with whichever secrets. */
bool redaction_fits(const char *redacted, const char *text);
/* The word with that known secret put back which makes it name a file, or NULL. To be freed. */
char *secrets_restore_path(const char *folder, const char *redacted);
void secrets_forget(void);
