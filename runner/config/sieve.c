/*
 * Each needle is filed under a hash of its rarest four bytes. Unlike an automaton's steps, the
 * look-ups for successive positions do not wait for each other, and the table takes no time to
 * build.
 */
#include "config/sieve.h"

#include <limits.h>

enum {
	HASH_BITS = 15,
	UNROLLED = 8,
	ESCAPE = 0x1b,
	STRETCH = 256 /* how far ahead to look for an escape */
};

struct needle {
	char *text;
	size_t len;
	size_t key_at;       /* where the hashed bytes are */
	uint32_t head, tail; /* its first and last four bytes */
	struct intvec ids;
	uint32_t next; /* with the same hash; positions count from 1 */
};

struct sieve {
	bool used[1 << HASH_BITS]; /* small enough for the fastest cache */
	uint32_t first[1 << HASH_BITS];
	VEC(struct needle) needles;
};

static uint32_t key_at(const char *bytes)
{
	uint32_t key;

	memcpy(&key, bytes, sizeof(key));
	return key;
}

static uint32_t hash_key(uint32_t key)
{
	return key * 0x9e3779b1U >> (32 - HASH_BITS);
}

static bool is_used(const struct sieve *sieve, const char *bytes)
{
	return sieve->used[hash_key(key_at(bytes))];
}

static int commonness(const struct sieve *sieve, const char *bytes)
{
	int score = is_used(sieve, bytes) ? 2 : 0;

	for (int i = 0; i < SHORTEST_NEEDLE; i++) {
		score += strchr(" etaoinsr0=-_./", bytes[i]) ? 2 : bytes[i] >= 'a';
		score += bytes[i] == ' ' || (bytes[i] >= '0' && bytes[i] <= '9');
		score += i && bytes[i] == bytes[i - 1] ? 3 : 0;
	}
	return score;
}

struct sieve *sieve_new(void)
{
	return xcalloc(1, sizeof(struct sieve));
}

static struct needle *find_needle(struct sieve *sieve, const char *text)
{
	for (size_t at = 0, len = strlen(text); at + SHORTEST_NEEDLE <= len; at++)
		for (uint32_t position = sieve->first[hash_key(key_at(text + at))]; position;
		     position = sieve->needles.items[position - 1].next)
			if (strcmp(sieve->needles.items[position - 1].text, text) == 0)
				return &sieve->needles.items[position - 1];
	return NULL;
}

static struct needle *file_needle(struct sieve *sieve, const char *text)
{
	struct needle added = {.text = xstrdup(text), .len = strlen(text)};
	int least = INT_MAX;
	uint32_t hash;

	for (size_t at = 0; at + SHORTEST_NEEDLE <= added.len; at++) {
		int score = commonness(sieve, text + at);

		added.key_at = score < least ? at : added.key_at;
		least = MIN(least, score);
	}
	added.head = key_at(text);
	added.tail = key_at(text + added.len - SHORTEST_NEEDLE);
	hash = hash_key(key_at(text + added.key_at));
	added.next = sieve->first[hash];
	VEC_PUSH(&sieve->needles, added);
	sieve->first[hash] = (uint32_t)sieve->needles.len;
	sieve->used[hash] = true;
	return VEC_LAST(&sieve->needles);
}

void sieve_add(struct sieve *sieve, const char *needle, int id)
{
	struct needle *filed = find_needle(sieve, needle);

	filed = filed ? filed : file_needle(sieve, needle);
	VEC_PUSH(&filed->ids, id);
}

static const struct needle *chained(const struct sieve *sieve, uint32_t position)
{
	return &sieve->needles.items[position - 1];
}

/* Whether the text holds the needle, with its key at `at`. */
static inline bool is_at(const struct needle *needle, struct span text, size_t at)
{
	size_t start = at - needle->key_at;

	return at >= needle->key_at && start + needle->len <= text.len &&
	       key_at(text.data + start) == needle->head &&
	       key_at(text.data + start + needle->len - SHORTEST_NEEDLE) == needle->tail &&
	       (needle->len <= 2 * (size_t)SHORTEST_NEEDLE ||
		memcmp(text.data + start, needle->text, needle->len) == 0);
}

static bool any_is_at(const struct sieve *sieve, struct span text, size_t at)
{
	for (uint32_t position = sieve->first[hash_key(key_at(text.data + at))]; position;
	     position = chained(sieve, position)->next)
		if (is_at(chained(sieve, position), text, at))
			return true;
	return false;
}

/* The first position from `at` where a key may start, or `end`. */
static inline size_t next_candidate(const struct sieve *sieve, const char *bytes, size_t at,
				    size_t end)
{
	for (; at + UNROLLED <= end; at += UNROLLED)
#pragma GCC unroll 8
		for (size_t i = 0; i < UNROLLED; i++)
			if (is_used(sieve, bytes + at + i))
				return at + i;
	while (at < end && !is_used(sieve, bytes + at))
		at++;
	return at;
}

/* How many positions have room for a key. */
static size_t key_positions(struct span text)
{
	return text.len - MIN(text.len, SHORTEST_NEEDLE - 1);
}

size_t sieve_skip(const struct sieve *sieve, struct span text)
{
	for (size_t start = 0; start < text.len; start += STRETCH) {
		size_t len = MIN(text.len - start, STRETCH);
		const char *escape = memchr(text.data + start, ESCAPE, len);
		size_t end = escape ? (size_t)(escape - text.data) : start + len;
		size_t keys = MIN(end, key_positions(text));

		for (size_t at = start; (at = next_candidate(sieve, text.data, at, keys)) < keys;
		     at++)
			if (any_is_at(sieve, text, at))
				return at;
		if (escape)
			return end;
	}
	return text.len;
}

static void insert_sorted(struct intvec *ids, int id)
{
	size_t at = ids->len;

	while (at && ids->items[at - 1] > id)
		at--;
	if (at && ids->items[at - 1] == id)
		return;
	VEC_PUSH(ids, id);
	for (size_t i = ids->len - 1; i > at; i--) {
		ids->items[i] = ids->items[i - 1];
		ids->items[i - 1] = id;
	}
}

void sieve_collect(const struct sieve *sieve, struct span text, struct intvec *ids)
{
	size_t keys = key_positions(text);

	for (size_t at = 0; (at = next_candidate(sieve, text.data, at, keys)) < keys; at++)
		for (uint32_t position = sieve->first[hash_key(key_at(text.data + at))]; position;
		     position = chained(sieve, position)->next)
			if (is_at(chained(sieve, position), text, at))
				VEC_EACH (id, &chained(sieve, position)->ids)
					insert_sorted(ids, *id);
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	VEC_EACH (needle, &sieve->needles) {
		free(needle->text);
		VEC_RELEASE(&needle->ids);
	}
	VEC_RELEASE(&sieve->needles);
	free(sieve);
}
