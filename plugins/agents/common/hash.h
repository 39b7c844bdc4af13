/* FNV-1a. Chain calls, starting at HASH_START. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START 0xcbf29ce484222325ULL

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3ULL;
	return hash;
}

/* With its NUL. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = hash_bytes(hash, text, 1);
	while (*text++);
	return hash;
}
