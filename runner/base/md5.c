#include "base/md5.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>

static void add_block(uint32_t state[4], const uint32_t sines[64], const char *block)
{
	static const int shifts[4][4] = {
		{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
	uint32_t words[16], a = state[0], b = state[1], c = state[2], d = state[3];

	memcpy(words, block, sizeof(words));
	for (int i = 0; i < 64; i++) {
		const uint32_t mixes[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d,
					  c ^ (b | ~d)};
		const int picks[] = {i, 5 * i + 1, 3 * i + 5, 7 * i};
		uint32_t sum = a + mixes[i / 16] + sines[i] + le32toh(words[picks[i / 16] % 16]);
		int by = shifts[i / 16][i % 4];

		a = d;
		d = c;
		c = b;
		b += sum << by | sum >> (32 - by);
	}
	state[0] += a;
	state[1] += b;
	state[2] += c;
	state[3] += d;
}

char *md5_hex(struct span bytes)
{
	uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}, sines[64];
	uint64_t bits = htole64((uint64_t)bytes.len * 8);
	size_t tail_len = bytes.len % 64 < 56 ? 64 : 128;
	char tail[128] = {0}, *text = xcalloc(33, 1);

	for (int i = 0; i < 64; i++)
		sines[i] = (uint32_t)ldexp(fabs(sin(i + 1)), 32);
	for (; bytes.len >= 64; bytes = span_from(bytes, 64))
		add_block(state, sines, bytes.data);
	if (bytes.len)
		memcpy(tail, bytes.data, bytes.len);
	tail[bytes.len] = (char)0x80;
	memcpy(tail + tail_len - 8, &bits, 8);
	for (size_t at = 0; at < tail_len; at += 64)
		add_block(state, sines, tail + at);
	for (size_t i = 0; i < 16; i++)
		snprintf(text + 2 * i, 3, "%02x", state[i / 4] >> 8 * (i % 4) & 0xff);
	return text;
}
