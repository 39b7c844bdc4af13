/* A hash table from strings to numbers, lean enough for a million test names. Zeroed is empty. */
#pragma once

#include "base/span.h"

struct strmap {
	struct strmap_slot *slots;
	size_t len, cap;
};

/* Keys are borrowed and must outlive the map. */
void strmap_set(struct strmap *map, const char *key, int value);
/* Gives -1 when the key is absent. */
int strmap_get(const struct strmap *map, const char *key);
int strmap_get_span(const struct strmap *map, struct span key);
void strmap_release(struct strmap *map);

/* FNV-1a. Stored formats depend on it, so it never changes. Chain calls, starting at HASH_START. */
#define HASH_START 0xcbf29ce484222325ULL
uint64_t hash_bytes(uint64_t hash, struct span bytes);
