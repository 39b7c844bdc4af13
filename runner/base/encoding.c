#include "base/encoding.h"

#include "base/files.h"
#include "base/text.h"

/* iconv is no use here: slim images and the bundle lack its conversion modules. */

enum {
	SNIFFED_BYTES = 8,
	REPLACEMENT = 0xfffd
};

static void put_codepoint(struct buf *out, uint32_t c)
{
	int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;

	buf_putc(out, (char)(more ? (0xff80U >> more) | c >> (6 * more) : c));
	while (more--)
		buf_putc(out, (char)(0x80 | (c >> (6 * more) & 0x3f)));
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

static uint32_t unit_at(const struct text_decoder *decoder, size_t at)
{
	const unsigned char *pair = (const unsigned char *)decoder->pending.data + at;

	return decoder->encoding == ENCODING_UTF16LE ? pair[0] | pair[1] << 8
						     : pair[1] | pair[0] << 8;
}

static void decode_utf16(struct text_decoder *decoder)
{
	size_t at = 0;

	for (; at + 2 <= decoder->pending.len; at += 2) {
		uint32_t c = unit_at(decoder, at);

		if ((c & 0xfc00) == 0xd800 && at + 4 > decoder->pending.len)
			break;
		if ((c & 0xfc00) == 0xd800 && (unit_at(decoder, at + 2) & 0xfc00) == 0xdc00) {
			at += 2;
			c = 0x10000 + ((c & 0x3ff) << 10) + (unit_at(decoder, at) & 0x3ff);
		}
		put_codepoint(&decoder->decoded, c >= 0xd800 && c < 0xe000 ? REPLACEMENT : c);
	}
	buf_consume(&decoder->pending, at);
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
	decode_utf16(decoder);
	return buf_span(&decoder->decoded);
}

void text_decoder_release(struct text_decoder *decoder)
{
	buf_release(&decoder->pending);
	buf_release(&decoder->decoded);
}

static bool holds_multibyte_utf8(struct span bytes)
{
	uint32_t ignored;

	for (size_t at = 0; at < bytes.len; at++)
		if (bytes.data[at] & 0x80 && utf8_decode(span_from(bytes, at), &ignored))
			return true;
	return false;
}

static void decode_windows_1252(struct buf *out, struct span bytes)
{
	static const uint16_t from_0x80[32] = {
		0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021,
		0x2c6,  0x2030, 0x160,  0x2039, 0x152,  0x8d,   0x17d,  0x8f,
		0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
		0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};

	for (size_t at = 0; at < bytes.len; at++) {
		unsigned char c = (unsigned char)bytes.data[at];

		put_codepoint(out, c >= 0x80 && c < 0xa0 ? from_0x80[c - 0x80] : c);
	}
}

void text_decode(struct buf *out, struct span bytes)
{
	struct text_decoder decoder = {0};
	struct span text = text_decoder_feed(&decoder, bytes);

	if (decoder.encoding == ENCODING_UNKNOWN)
		text = text_decoder_feed(&decoder, span_of(""));
	if (holds_multibyte_utf8(text))
		buf_add(out, text);
	else
		decode_windows_1252(out, text);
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
