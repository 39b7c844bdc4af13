/* Looks for hundreds of fixed strings at once, so that most lines meet no regular expression. */
#pragma once

#include "base/span.h"

enum {
	SHORTEST_NEEDLE = 4
};

struct sieve;

NEVER_NULL struct sieve *sieve_new(void);
/* The needle has at least SHORTEST_NEEDLE bytes.  */
void sieve_add(struct sieve *sieve, const char *needle, int id);
/* An offset inside the first needle, or that of an escape byte, which may split one; or the length.
 */
size_t sieve_skip(const struct sieve *sieve, struct span text);
/* Adds the id of each needle in `text` to `ids`, which stays sorted and holds each once. */
void sieve_collect(const struct sieve *sieve, struct span text, struct intvec *ids);
void sieve_free(struct sieve *sieve);
