/* Secrets in printed data: a string literal, and the name that stands before it. */
#pragma once

#include "base/secret_places.h"

/* Finds the VALUE of 'api_key': 'VALUE', ("api_key", b"VALUE") and api_key='VALUE'. */
void find_literal_secrets(struct span text, secret_fn found, void *context);
