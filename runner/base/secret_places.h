/* Where text holds a secret, to judge by what stands around it. */
#pragma once

#include "base/secret_words.h"

typedef void (*secret_fn)(void *context, struct span secret);

/* Whether the word after this one on a command line is a secret. */
bool takes_secret(struct span word);
/* Finds the passwords of URLs, and their user names where those are tokens. */
void find_url_secrets(struct span text, secret_fn found, void *context);
/* Finds the VALUE of --api-key=VALUE and ?token=VALUE; with `bare`, of API_KEY=VALUE too. */
void find_assigned_secrets(struct span text, bool bare, secret_fn found, void *context);
/* Finds the token of an HTTP header: "Bearer TOKEN", or "Authorization: Basic TOKEN". */
void find_header_secrets(struct span text, secret_fn found, void *context);
/* Finds the VALUE of --api-key VALUE, -u NAME:VALUE and X-Api-Key: VALUE, unless it is prose. */
void find_argument_secrets(struct span text, secret_fn found, void *context);
/* Finds the VALUE of "private_key": "VALUE" in a setting's JSON, a line at a time. */
void find_member_secrets(struct span text, secret_fn found, void *context);
