#include "base/span.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

enum {
	SHORT_TEXT = 200 /* bytes, which are searched before memmem has built its table */
};

char *span_dup(struct span span)
{
	return xstrndup(span.data, span.len);
}

const char *span_find(struct span span, const char *needle)
{
	const char *at = span.data, *end;

	if (!span.len)
		return NULL;
	if (span.len > SHORT_TEXT || !*needle)
		return memmem(span.data, span.len, needle, strlen(needle));
	for (end = at + span.len; (at = memchr(at, *needle, (size_t)(end - at))); at++) {
		size_t same = 1;

		while (needle[same] && at + same < end && at[same] == needle[same])
			same++;
		if (!needle[same])
			return at;
	}
	return NULL;
}

bool span_holds(struct span span, struct span part)
{
	return part.len && span.len && memmem(span.data, span.len, part.data, part.len);
}

static bool is_space(char c)
{
	return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r'));
}

struct span span_trim(struct span span)
{
	while (span.len && is_space(span.data[0]))
		span = span_from(span, 1);
	return span_trim_end(span);
}

struct span span_trim_end(struct span span)
{
	while (span.len && is_space(span.data[span.len - 1]))
		span.len--;
	return span;
}

bool span_split(struct span *rest, char separator, struct span *piece)
{
	const char *end;

	if (rest->len == 0)
		return false;
	end = memchr(rest->data, separator, rest->len);
	*piece = (struct span){rest->data, end ? (size_t)(end - rest->data) : rest->len};
	*rest = span_from(*rest, piece->len + 1);
	return true;
}

bool string_equals(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *string_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return text && strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool string_starts(const char *text, const char *prefix)
{
	return string_after(text, prefix) != NULL;
}

bool string_ends(const char *text, const char *suffix)
{
	size_t len = strlen(suffix);

	return text && strlen(text) >= len && strcmp(text + strlen(text) - len, suffix) == 0;
}

int string_index(const char *const *names, const char *name)
{
	for (int i = 0; names[i]; i++)
		if (string_equals(names[i], name))
			return i;
	return -1;
}

bool string_to_int(const char *text, int *out)
{
	char *end;
	long value;

	if (!text || !*text)
		return false;
	errno = 0;
	value = strtol(text, &end, 10);
	if (errno || *end || value < INT_MIN || value > INT_MAX)
		return false;
	*out = (int)value;
	return true;
}

bool string_to_double(const char *text, double *out)
{
	char *end;
	double value;

	if (!text || !*text)
		return false;
	value = strtod(text, &end);
	if (*end || !isfinite(value))
		return false;
	*out = value;
	return true;
}
