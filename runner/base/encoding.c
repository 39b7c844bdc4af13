#include "base/encoding.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>

enum {
	SNIFFED_BYTES = 8
};

/*
 * Appends `bytes` as UTF-8, with U+FFFD for each `unit` of them that is invalid. Gives how many it
 * took, which leaves out a character that is cut short.
 */
static size_t convert(struct buf *out, struct span bytes, const char *from, size_t unit)
{
	iconv_t converter = iconv_open("UTF-8", from);
	char *in = (char *)bytes.data, piece[16384];
	size_t left = bytes.len;
	static bool warned;
	int problem = 0;

	/* A stray byte in a test's output must not end the run. */
	if ((intptr_t)converter == -1) {
		if (!warned)
			fprintf(stderr, "culprit: this system's iconv cannot read %s\n", from);
		warned = true;
		buf_add(out, bytes);
		return bytes.len;
	}
	while (left > 0 && problem != EINVAL) {
		size_t room = sizeof(piece);
		char *end = piece;

		problem = iconv(converter, &in, &left, &end, &room) == (size_t)-1 ? errno : 0;
		buf_append(out, piece, (size_t)(end - piece));
		if (problem == EILSEQ) {
			buf_puts(out, "\xef\xbf\xbd");
			in += unit;
			left -= unit;
		}
	}
	iconv_close(converter);
	return bytes.len - left;
}

static bool alternates_with_nul(struct span head, size_t nul_at)
{
	for (size_t i = 0; i < SNIFFED_BYTES; i++)
		if (i >= head.len || (head.data[i] == '\0') != (i % 2 == nul_at))
			return false;
	return true;
}

static void detect(struct text_decoder *decoder)
{
	struct span head = buf_span(&decoder->pending);

	if (span_take(&head, "\xff\xfe") || alternates_with_nul(head, 1))
		decoder->encoding = ENCODING_UTF16LE;
	else if (span_take(&head, "\xfe\xff") || alternates_with_nul(head, 0))
		decoder->encoding = ENCODING_UTF16BE;
	else
		decoder->encoding = ENCODING_BYTES;
	if (decoder->encoding == ENCODING_BYTES)
		span_take(&head, "\xef\xbb\xbf");
	buf_consume(&decoder->pending, decoder->pending.len - head.len);
}

struct span text_decoder_feed(struct text_decoder *decoder, struct span bytes)
{
	if (decoder->encoding == ENCODING_BYTES)
		return bytes;
	buf_truncate(&decoder->decoded, 0);
	buf_add(&decoder->pending, bytes);
	if (decoder->encoding == ENCODING_UNKNOWN) {
		if (bytes.len && decoder->pending.len < SNIFFED_BYTES)
			return span_of("");
		detect(decoder);
	}
	if (decoder->encoding == ENCODING_BYTES)
		return buf_span(&decoder->pending);
	buf_consume(&decoder->pending,
		    convert(&decoder->decoded, buf_span(&decoder->pending),
			    decoder->encoding == ENCODING_UTF16LE ? "UTF-16LE" : "UTF-16BE", 2));
	return buf_span(&decoder->decoded);
}

void text_decoder_release(struct text_decoder *decoder)
{
	buf_release(&decoder->pending);
	buf_release(&decoder->decoded);
}

/* Whether it has bytes beyond ASCII, and none of them is UTF-8. */
static bool is_windows_1252(struct span bytes)
{
	bool beyond_ascii = false;
	uint32_t ignored;

	for (size_t at = 0; at < bytes.len; at++) {
		if (!(bytes.data[at] & 0x80))
			continue;
		if (utf8_decode(span_from(bytes, at), &ignored))
			return false;
		beyond_ascii = true;
	}
	return beyond_ascii;
}

void text_decode(struct buf *out, struct span bytes)
{
	struct text_decoder decoder = {0};
	struct span text = text_decoder_feed(&decoder, bytes);

	if (decoder.encoding == ENCODING_UNKNOWN)
		text = text_decoder_feed(&decoder, span_of(""));
	if (is_windows_1252(text))
		convert(out, text, "CP1252", 1);
	else
		buf_add(out, text);
	text_decoder_release(&decoder);
}

int text_file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
	struct buf raw = {0};
	int rc = file_read(path, limit, &raw, err);

	if (rc == 0)
		text_decode(out, buf_span(&raw));
	buf_release(&raw);
	return rc;
}
