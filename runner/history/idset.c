#include "history/idset.h"

enum {
	WORD_BITS = 64
};

void idset_add(struct idset *set, int id)
{
	size_t word = (size_t)id / WORD_BITS;

	while (set->len <= word)
		VEC_PUSH(set, 0);
	set->items[word] |= 1ULL << (id % WORD_BITS);
}

bool idset_has(const struct idset *set, int id)
{
	size_t word = (size_t)id / WORD_BITS;

	return word < set->len && (set->items[word] >> (id % WORD_BITS) & 1);
}

int idset_next(const struct idset *set, int from)
{
	uint64_t wanted = ~0ULL << (from % WORD_BITS);

	for (size_t word = (size_t)from / WORD_BITS; word < set->len; word++, wanted = ~0ULL)
		if (set->items[word] & wanted)
			return (int)word * WORD_BITS + __builtin_ctzll(set->items[word] & wanted);
	return -1;
}

static void put_varint(struct buf *out, int64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_putc(out, (char)(value | 0x80));
	buf_putc(out, (char)value);
}

static bool take_varint(struct span *bytes, int64_t *value)
{
	*value = 0;
	for (int shift = 0; bytes->len && shift < 35; shift += 7) {
		unsigned char byte = (unsigned char)*bytes->data++;

		bytes->len--;
		*value |= (int64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/*
 * Each run is twice its distance from the end of the last one, plus 1 if its length follows. A
 * whole suite takes a few bytes, and a scattered shard about a byte a test.
 */
void idset_encode(const struct idset *set, struct buf *out)
{
	int end = 0;

	for (int start = idset_next(set, 0); start >= 0; start = idset_next(set, end)) {
		int64_t gap = start - end;

		for (end = start + 1; idset_has(set, end);)
			end++;
		put_varint(out, gap * 2 + (end - start > 1));
		if (end - start > 1)
			put_varint(out, end - start);
	}
}

static void add_range(struct idset *set, int start, int end)
{
	idset_add(set, end - 1);
	while (start < end) {
		int offset = start % WORD_BITS, bits = MIN(end - start, WORD_BITS - offset);

		set->items[start / WORD_BITS] |= ~0ULL >> (WORD_BITS - bits) << offset;
		start += bits;
	}
}

bool idset_decode(struct idset *set, struct span bytes, int highest)
{
	int64_t end = 0;

	while (bytes.len) {
		int64_t head, length = 1;

		if (!take_varint(&bytes, &head) || ((head & 1) && !take_varint(&bytes, &length)))
			return false;
		end += head / 2 + length;
		if (length < 1 || end - 1 > highest)
			return false;
		add_range(set, (int)(end - length), (int)end);
	}
	return true;
}
