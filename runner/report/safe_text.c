#include "report/safe_text.h"

#include "base/secrets.h"
#include "base/text.h"
#include "model/folder.h"

#include <ctype.h>

enum {
	LONGEST_URL = 1000,
	SPILL_BYTES = 1 << 16
};

void safe_text(struct buf *out, struct span raw, size_t limit)
{
	struct buf clean = {0};

	/* In this order, so that neither a colour code nor the cut can hide part of a secret. */
	text_clean(&clean, raw);
	secrets_redact(&clean);
	buf_add(out, utf8_head(buf_span(&clean), limit));
	buf_puts(out, clean.len > limit ? "…" : "");
	buf_release(&clean);
}

void safe_line(struct buf *out, const char *raw, size_t limit)
{
	size_t start = out->len;

	safe_text(out, span_of(raw), limit);
	for (size_t i = start; i < out->len; i++)
		if (out->data[i] == '\n' || out->data[i] == '\t')
			out->data[i] = ' ';
}

void safe_output(struct buf *out, const char *folder, const struct attempt *attempt, size_t limit)
{
	struct buf raw = {0};

	folder_read_output(folder, attempt, limit, &raw);
	safe_text(out, buf_span(&raw), SIZE_MAX);
	buf_release(&raw);
}

struct span first_line(const char *text)
{
	struct span rest = span_trim(span_of(text)), line = span_of("");

	span_split(&rest, '\n', &line);
	return span_trim(line);
}

bool url_is_safe(const char *url)
{
	struct buf redacted = {0};
	bool safe = url && (string_starts(url, "https://") || string_starts(url, "http://"));

	for (const char *c = url; safe && *c; c++)
		safe = isalnum((unsigned char)*c) || strchr("-._~:/?#&=%+,", *c);
	if (safe) {
		safe_text(&redacted, span_of(url), LONGEST_URL);
		safe = string_equals(redacted.data, url);
	}
	buf_release(&redacted);
	return safe;
}

void stream_spill(FILE *stream, struct buf *text)
{
	if (text->len >= SPILL_BYTES) {
		fwrite(text->data, 1, text->len, stream);
		buf_truncate(text, 0);
	}
}

void stream_finish(FILE *stream, struct buf *text)
{
	fwrite(buf_string(text), 1, text->len, stream);
	buf_release(text);
}
