/* Keeps the values of secret-looking variables out of everything that is stored or shown. */
#pragma once

#include "base/strvec.h"

bool secret_name(const char *variable);
/* Remembers the secrets of an environment for the rest of the process. */
void secrets_learn(const struct strvec *env);
void secrets_add(const char *value);
/* Replaces each known secret in `text` with ***. */
void secrets_redact(struct buf *text);
void secrets_forget(void);
