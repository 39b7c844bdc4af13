#include "base/strmap.h"

struct strmap_slot {
	const char *key;
	uint32_t hash;
	int value;
};

uint64_t hash_bytes(uint64_t hash, struct span bytes)
{
	for (size_t i = 0; i < bytes.len; i++)
		hash = (hash ^ (unsigned char)bytes.data[i]) * 0x100000001b3ULL;
	return hash;
}

static uint32_t short_hash(struct span key)
{
	uint64_t hash = hash_bytes(HASH_START, key);

	return (uint32_t)(hash ^ (hash >> 32));
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct strmap_slot *probe(const struct strmap *map, struct span key, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		struct strmap_slot *slot = &map->slots[at & (map->cap - 1)];

		if (!slot->key || (slot->hash == hash && span_equals(key, slot->key)))
			return slot;
	}
}

static void grow(struct strmap *map)
{
	struct strmap old = *map;

	map->cap = old.cap ? old.cap * 2 : 16;
	map->slots = xcalloc(map->cap, sizeof(*map->slots));
	for (size_t i = 0; i < old.cap; i++)
		if (old.slots[i].key)
			*probe(map, span_of(old.slots[i].key), old.slots[i].hash) = old.slots[i];
	free(old.slots);
}

void strmap_set(struct strmap *map, const char *key, int value)
{
	uint32_t hash = short_hash(span_of(key));
	struct strmap_slot *slot;

	if (map->len * 3 >= map->cap * 2)
		grow(map);
	slot = probe(map, span_of(key), hash);
	map->len += !slot->key;
	*slot = (struct strmap_slot){key, hash, value};
}

int strmap_get_span(const struct strmap *map, struct span key)
{
	const struct strmap_slot *slot = map->cap ? probe(map, key, short_hash(key)) : NULL;

	return slot && slot->key ? slot->value : -1;
}

int strmap_get(const struct strmap *map, const char *key)
{
	return strmap_get_span(map, span_of(key));
}

void strmap_release(struct strmap *map)
{
	free(map->slots);
	*map = (struct strmap){0};
}
