/* A growable byte buffer. Zeroed is empty; once it holds anything, a NUL follows the bytes. */
#pragma once

#include "base/span.h"

struct buf {
	char *data;
	size_t len, cap;
};

void buf_append(struct buf *buf, const void *bytes, size_t len);
void buf_add(struct buf *buf, struct span span);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_put_int(struct buf *buf, int64_t value);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_truncate(struct buf *buf, size_t len);
/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
NEVER_NULL const char *buf_string(const struct buf *buf);
struct span buf_span(const struct buf *buf);
/* Hands the bytes to the caller and leaves the buffer empty. */
NEVER_NULL char *buf_detach(struct buf *buf);
void buf_release(struct buf *buf);
