#include "base/sha256.h"

#include <endian.h>
#include <stdio.h>

static const uint32_t rounds[64] = {
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
	0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
	0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
	0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
	0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
	0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
	0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
	0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
	0xc67178f2,
};

static uint32_t rotate(uint32_t word, int by)
{
	return word >> by | word << (32 - by);
}

static void add_block(uint32_t state[8], const char *block)
{
	uint32_t w[64], v[8];

	memcpy(w, block, 64);
	for (int i = 0; i < 16; i++)
		w[i] = be32toh(w[i]);
	for (int i = 16; i < 64; i++)
		w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
		       w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
	memcpy(v, state, sizeof(v));
	for (int i = 0; i < 64; i++) {
		uint32_t first = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
				 ((v[4] & v[5]) ^ (~v[4] & v[6])) + rounds[i] + w[i];
		uint32_t second = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) +
				  ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));

		/* One by one, so that they stay in registers. */
		v[7] = v[6];
		v[6] = v[5];
		v[5] = v[4];
		v[4] = v[3] + first;
		v[3] = v[2];
		v[2] = v[1];
		v[1] = v[0];
		v[0] = first + second;
	}
	for (int i = 0; i < 8; i++)
		state[i] += v[i];
}

static void digest(uint32_t state[8], struct span bytes)
{
	static const uint32_t start[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
					  0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
	uint64_t bits = htobe64((uint64_t)bytes.len * 8);
	char tail[128] = {0};
	size_t tail_len = bytes.len % 64 < 56 ? 64 : 128;

	memcpy(state, start, sizeof(start));
	for (; bytes.len >= 64; bytes = span_from(bytes, 64))
		add_block(state, bytes.data);
	if (bytes.len)
		memcpy(tail, bytes.data, bytes.len);
	tail[bytes.len] = (char)0x80;
	memcpy(tail + tail_len - 8, &bits, 8);
	for (size_t at = 0; at < tail_len; at += 64)
		add_block(state, tail + at);
}

char *sha256_hex(struct span bytes)
{
	char *text = xcalloc(65, 1);
	uint32_t state[8];

	digest(state, bytes);
	for (size_t i = 0; i < COUNT_OF(state); i++)
		snprintf(text + 8 * i, 9, "%08x", state[i]);
	return text;
}

char *sha256_base64(struct span bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
	char *text = xcalloc(44, 1);
	uint32_t state[9] = {0};

	digest(state, bytes);
	/* The ninth word is zero, and fills up the last digit. */
	for (int bit = 0; bit < 256; bit += 6) {
		uint64_t pair = (uint64_t)state[bit / 32] << 32 | state[bit / 32 + 1];

		text[bit / 6] = digits[pair >> (58 - bit % 32) & 63];
	}
	return text;
}
