/*
 * Each needle is filed under a hash of its rarest four bytes. Unlike an automaton's steps, the
 * look-ups for successive positions do not wait for each other, and the table takes no time to
 * build.
 */
#include "config/sieve.h"

#include <limits.h>

enum {
	HASH_BITS = 15,
	ESCAPE = 0x1b,
	STRETCH = 256 /* how far ahead to look for an escape */
};

struct needle {
	char *text;
	size_t len;
	size_t key_at; /* where the hashed bytes are */
	uint32_t key;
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
	added.key = key_at(text + added.key_at);
	hash = hash_key(added.key);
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

/* The first needle, along the chain from `position`, whose key is at `at` in the text. */
static const struct needle *needle_at(const struct sieve *sieve, uint32_t position,
				      struct span text, size_t at)
{
	while (position) {
		const struct needle *needle = &sieve->needles.items[position - 1];

		if (needle->key == key_at(text.data + at) && at >= needle->key_at &&
		    at - needle->key_at + needle->len <= text.len &&
		    text.data[at - needle->key_at] == needle->text[0] &&
		    memcmp(text.data + at - needle->key_at, needle->text, needle->len) == 0)
			return needle;
		position = needle->next;
	}
	return NULL;
}

/* The first position from `at` where a key may start, or one too near the end to hold a key. */
static size_t next_candidate(const struct sieve *sieve, struct span text, size_t at)
{
	const char *bytes = text.data;

	/* One branch for four positions. */
	while (at + 3 + SHORTEST_NEEDLE <= text.len &&
	       !(is_used(sieve, bytes + at) + is_used(sieve, bytes + at + 1) +
		 is_used(sieve, bytes + at + 2) + is_used(sieve, bytes + at + 3)))
		at += 4;
	while (at + SHORTEST_NEEDLE <= text.len && !is_used(sieve, bytes + at))
		at++;
	return at;
}

size_t sieve_skip(const struct sieve *sieve, struct span text)
{
	for (size_t start = 0; start < text.len; start += STRETCH) {
		size_t len = MIN(text.len - start, STRETCH);
		const char *escape = memchr(text.data + start, ESCAPE, len);
		size_t end = escape ? (size_t)(escape - text.data) : start + len;
		struct span keys = {text.data, MIN(end + SHORTEST_NEEDLE - 1, text.len)};

		for (size_t at = start;
		     (at = next_candidate(sieve, keys, at)) + SHORTEST_NEEDLE <= keys.len; at++)
			if (needle_at(sieve, sieve->first[hash_key(key_at(text.data + at))], text,
				      at))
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
	memmove(ids->items + at + 1, ids->items + at, (ids->len - 1 - at) * sizeof(int));
	ids->items[at] = id;
}

void sieve_collect(const struct sieve *sieve, struct span text, struct intvec *ids)
{
	for (size_t at = 0; (at = next_candidate(sieve, text, at)) + SHORTEST_NEEDLE <= text.len;
	     at++) {
		uint32_t hash = hash_key(key_at(text.data + at));

		for (const struct needle *needle = needle_at(sieve, sieve->first[hash], text, at);
		     needle; needle = needle_at(sieve, needle->next, text, at))
			VEC_EACH (id, &needle->ids)
				insert_sorted(ids, *id);
	}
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
