/* Allocation that cannot fail: without memory the process says so and exits with status 3. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t size);
/* NULL gives NULL. */
char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t len);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
/* Frees *slot and stores `owned` there. */
void string_replace(char **slot, char *owned);

/* If *slot equals `other`, frees it and points it at `other`. */
void string_share(char **slot, char *other);

/* A growable array. Zeroed is empty; growing moves the items. */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t len, cap;                                                                   \
	}

NEVER_NULL void *vec_grow(void *items, size_t *cap, size_t needed, size_t item_size);

#define VEC_RESERVE(vec, needed)                                                                   \
	((vec)->items = vec_grow((vec)->items, &(vec)->cap, (needed), sizeof(*(vec)->items)))
#define VEC_PUSH(vec, ...)                                                                         \
	(VEC_RESERVE((vec), (vec)->len + 1), (vec)->items[(vec)->len] = (__VA_ARGS__), (vec)->len++)
#define VEC_LAST(vec) (&(vec)->items[(vec)->len - 1])
#define VEC_RELEASE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->cap = 0)
/* `item` points at each element in turn. */
#define VEC_EACH(item, vec)                                                                        \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->len; (item)++)

struct intvec {
	int *items;
	size_t len, cap;
};
struct intvec intvec_copy(const struct intvec *list);
bool intvec_equal(const struct intvec *a, const struct intvec *b);
