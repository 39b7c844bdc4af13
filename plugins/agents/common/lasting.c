#include "agents/common/lasting.h"

#include "agents/common/layout.h"

#include <string.h>

static void *room[1 << 16] RARELY_USED;
static size_t used;

void *lasting_room(size_t size)
{
	size_t count = size / sizeof(*room) + 1, start = __sync_fetch_and_add(&used, count);

	return start + count <= sizeof(room) / sizeof(*room) ? room + start : NULL;
}

char *lasting_copy(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = lasting_room(size);

	return copy ? memcpy(copy, text, size) : NULL;
}
