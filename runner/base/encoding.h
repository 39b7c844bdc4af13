/* Text files as people save them: a byte-order mark, UTF-16 with or without one, or Windows-1252.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Turns a stream into UTF-8 without a mark. Bytes that are not UTF-16 pass as they are. */
struct text_decoder {
	enum {
		ENCODING_UNKNOWN,
		ENCODING_BYTES,
		ENCODING_UTF16LE,
		ENCODING_UTF16BE
	} encoding;
	struct buf pending, decoded;
};

/* The result lasts until the next call. An empty `bytes` ends the stream. */
struct span text_decoder_feed(struct text_decoder *decoder, struct span bytes);
void text_decoder_release(struct text_decoder *decoder);

/* Decodes a whole file; one that holds no UTF-8 beyond ASCII is read as Windows-1252. */
void text_decode(struct buf *out, struct span bytes);
int text_file_read(const char *path, size_t limit, struct buf *out, struct error *err);
