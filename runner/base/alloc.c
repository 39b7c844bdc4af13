#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void *or_exit(void *allocated)
{
	if (!allocated) {
		fputs("culprit: out of memory\n", stderr);
		_exit(3);
	}
	return allocated;
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t size)
{
	return or_exit(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return text ? or_exit(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t len)
{
	return or_exit(strndup(len ? text : "", len));
}

char *xasprintf(const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return or_exit(text);
}

void string_replace(char **slot, char *owned)
{
	free(*slot);
	*slot = owned;
}

void string_share(char **slot, char *other)
{
	if (*slot && other && *slot != other && strcmp(*slot, other) == 0)
		string_replace(slot, other);
}

void *vec_grow(void *items, size_t *cap, size_t needed, size_t item_size)
{
	if (items && needed <= *cap)
		return items;
	*cap = MAX(MAX(needed, 1), *cap * 2);
	return or_exit(reallocarray(items, *cap, item_size));
}

struct intvec intvec_copy(const struct intvec *list)
{
	struct intvec copy = {0};

	VEC_EACH (item, list)
		VEC_PUSH(&copy, *item);
	return copy;
}

bool intvec_equal(const struct intvec *a, const struct intvec *b)
{
	return a->len == b->len &&
	       (!a->len || memcmp(a->items, b->items, a->len * sizeof(int)) == 0);
}
