#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

enum {
	SMALLEST_CAPACITY = 64
};

static char *reserve(struct buf *buf, size_t more)
{
	if (!buf->data || buf->len + more >= buf->cap)
		buf->data = vec_grow(buf->data, &buf->cap,
				     MAX(buf->len + more + 1, SMALLEST_CAPACITY), 1);
	return buf->data + buf->len;
}

void buf_append(struct buf *buf, const void *bytes, size_t len)
{
	char *end = reserve(buf, len);

	if (len)
		memcpy(end, bytes, len);
	end[len] = '\0';
	buf->len += len;
}

void buf_add(struct buf *buf, struct span span)
{
	buf_append(buf, span.data, span.len);
}

void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, span_of(text));
}

void buf_putc(struct buf *buf, char c)
{
	buf_append(buf, &c, 1);
}

void buf_put_int(struct buf *buf, int64_t value)
{
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char digits[24];
	size_t at = sizeof(digits);

	do {
		digits[--at] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (value < 0)
		digits[--at] = '-';
	buf_append(buf, digits + at, sizeof(digits) - at);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	size_t wanted = SMALLEST_CAPACITY;

	for (;;) {
		char *end = reserve(buf, wanted);
		size_t room = buf->cap - buf->len;
		va_list args;
		int len;

		va_start(args, format);
		len = vsnprintf(end, room, format, args);
		va_end(args);
		wanted = len < 0 ? 0 : (size_t)len;
		if (wanted < room)
			break;
	}
	buf->len += wanted;
	buf->data[buf->len] = '\0';
}

void buf_truncate(struct buf *buf, size_t len)
{
	if (len < buf->len) {
		buf->len = len;
		buf->data[len] = '\0';
	}
}

void buf_consume(struct buf *buf, size_t len)
{
	len = MIN(len, buf->len);
	if (len == 0)
		return;
	memmove(buf->data, buf->data + len, buf->len - len);
	buf_truncate(buf, buf->len - len);
}

const char *buf_string(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

struct span buf_span(const struct buf *buf)
{
	return (struct span){buf_string(buf), buf->len};
}

char *buf_detach(struct buf *buf)
{
	char *bytes = buf->data ? xrealloc(buf->data, buf->len + 1) : xcalloc(1, 1);

	*buf = (struct buf){0};
	return bytes;
}

void buf_release(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){0};
}
