/* Borrowed bytes, which need not end in NUL, and NULL-safe tests on C strings. */
#pragma once

#include "base/alloc.h"

struct span {
	const char *data;
	size_t len;
};

/* For printf: "%.*s", SPAN_ARGS(span). */
#define SPAN_ARGS(span) (int)(span).len, (span).data ? (span).data : ""

/* These few are inline, so that a literal's length and bytes are known as they are compiled. */

/* NULL gives the empty span. */
static inline struct span span_of(const char *text)
{
	return (struct span){text ? text : "", text ? strlen(text) : 0};
}

static inline struct span span_from(struct span span, size_t offset)
{
	offset = MIN(offset, span.len);
	return offset ? (struct span){span.data + offset, span.len - offset} : span;
}

static inline bool span_starts(struct span span, const char *prefix)
{
	size_t len = strlen(prefix);

	return !len || (span.len >= len && memcmp(span.data, prefix, len) == 0);
}

static inline bool span_equals(struct span span, const char *text)
{
	return span.len == strlen(text) && span_starts(span, text);
}

/* Removes `prefix` from *span if it is there. */
static inline bool span_take(struct span *span, const char *prefix)
{
	if (!span_starts(*span, prefix))
		return false;
	*span = span_from(*span, strlen(prefix));
	return true;
}

NEVER_NULL char *span_dup(struct span span);
const char *span_find(struct span span, const char *needle);
/* False for an empty `part`. */
bool span_holds(struct span span, struct span part);
struct span span_trim(struct span span);
struct span span_trim_end(struct span span);
/* Moves the text before the next `separator` (or the end) into *piece. False once *rest is empty.
 */
bool span_split(struct span *rest, char separator, struct span *piece);

bool string_equals(const char *a, const char *b);
bool string_starts(const char *text, const char *prefix);
bool string_ends(const char *text, const char *suffix);
/* The text after `prefix`, or NULL. */
const char *string_after(const char *text, const char *prefix);
/* The position of `name` in a NULL-ended list, or -1. */
int string_index(const char *const *names, const char *name);
/* Whole-string conversions; false for anything else. */
bool string_to_int(const char *text, int *out);
bool string_to_double(const char *text, double *out);
