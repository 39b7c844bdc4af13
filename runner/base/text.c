#include "base/text.h"

#include <ctype.h>

enum {
	ESCAPE = 0x1b,
	BELL = 0x07
};

static bool is_continuation(char byte)
{
	return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t utf8_decode(struct span bytes, uint32_t *codepoint)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	uint32_t value;
	size_t len;

	if (bytes.len == 0)
		return 0;
	value = (unsigned char)bytes.data[0];
	len = value < 0x80 ? 1 : value < 0xc0 ? 0 : value < 0xe0 ? 2 : value < 0xf0 ? 3 : 4;
	if (len == 0 || len > bytes.len || value >= 0xf8)
		return 0;
	if (len > 1)
		value &= 0x7fU >> len;
	for (size_t i = 1; i < len; i++) {
		if (!is_continuation(bytes.data[i]))
			return 0;
		value = value << 6 | ((unsigned char)bytes.data[i] & 0x3fU);
	}
	if (value < smallest[len] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*codepoint = value;
	return len;
}

struct span utf8_head(struct span text, size_t limit)
{
	if (text.len <= limit)
		return text;
	for (int back = 0; back < 3 && limit && is_continuation(text.data[limit]); back++)
		limit--;
	return (struct span){text.data, limit};
}

struct span utf8_tail(struct span text, size_t limit)
{
	if (text.len <= limit)
		return text;
	text = span_from(text, text.len - limit);
	for (int forward = 0; forward < 3 && text.len && is_continuation(text.data[0]); forward++)
		text = span_from(text, 1);
	return text;
}

/* Direction overrides count as controls: they can make a line read as something else. */
static bool is_printable(uint32_t c)
{
	return c >= 0x20 && !(c >= 0x7f && c < 0xa0) && c != 0xfffe && c != 0xffff &&
	       !(c >= 0x2028 && c <= 0x202e) && !(c >= 0x2066 && c <= 0x2069);
}

/* Whether all eight bytes are from ' ' to '~'. Any other sets the top bit of a byte. */
static bool is_plain_word(const char *bytes)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return !(((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones);
}

/* Moves the printable characters at the start of *bytes to `out`. */
static void take_printable(struct buf *out, struct span *bytes)
{
	struct span text = *bytes;
	size_t at = 0, len;
	uint32_t c;

	do {
		while (at + sizeof(uint64_t) <= text.len && is_plain_word(text.data + at))
			at += sizeof(uint64_t);
		while (at < text.len && text.data[at] >= ' ' && text.data[at] <= '~')
			at++;
		len = at < text.len && text.data[at] & 0x80 ? utf8_decode(span_from(text, at), &c)
							    : 0;
		len = len && is_printable(c) ? len : 0;
		at += len;
	} while (len);
	buf_append(out, text.data, at);
	*bytes = span_from(text, at);
}

static void take_as_hex(struct buf *out, struct span *bytes)
{
	buf_printf(out, "\\x%02x", (unsigned char)bytes->data[0]);
	*bytes = span_from(*bytes, 1);
}

/* The length of the terminal sequence that starts `bytes`, or 0. */
static size_t escape_length(struct span bytes)
{
	size_t at = 2;

	if (bytes.len < 3 || bytes.data[0] != ESCAPE)
		return 0;
	if (bytes.data[1] == '(' && isalnum((unsigned char)bytes.data[2]))
		return 3;
	if (bytes.data[1] == '[') {
		while (at < bytes.len && bytes.data[at] >= 0x20 && bytes.data[at] < 0x40)
			at++;
		return at < bytes.len && bytes.data[at] >= 0x40 && bytes.data[at] < 0x7f ? at + 1
											 : 0;
	}
	for (; bytes.data[1] == ']' && at < bytes.len && bytes.data[at] != '\n'; at++) {
		if (bytes.data[at] == BELL)
			return at + 1;
		if (bytes.data[at] == ESCAPE)
			return at + 1 < bytes.len && bytes.data[at + 1] == '\\' ? at + 2 : 0;
	}
	return 0;
}

void text_clean(struct buf *out, struct span bytes)
{
	for (take_printable(out, &bytes); bytes.len; take_printable(out, &bytes)) {
		size_t escape = escape_length(bytes);

		if (escape)
			bytes = span_from(bytes, escape);
		else if (span_take(&bytes, "\n") || span_take(&bytes, "\r\n") ||
			 span_take(&bytes, "\r"))
			buf_putc(out, '\n');
		else if (span_take(&bytes, "\t"))
			buf_putc(out, '\t');
		else
			take_as_hex(out, &bytes);
	}
}

void text_clean_name(struct buf *out, struct span bytes)
{
	for (take_printable(out, &bytes); bytes.len; take_printable(out, &bytes))
		take_as_hex(out, &bytes);
}

void text_disarm_for_ci(struct buf *out, struct span clean)
{
	bool line_is_blank = true;

	for (; clean.len; clean = span_from(clean, 1)) {
		char c = clean.data[0];

		/* Buildkite folds its log at these three; they only count in the first column. */
		if ((!out->len || out->data[out->len - 1] == '\n') &&
		    (span_starts(clean, "--- ") || span_starts(clean, "+++ ") ||
		     span_starts(clean, "~~~ ")))
			buf_putc(out, ' ');
		buf_putc(out, c);
		if ((line_is_blank && span_starts(clean, "::")) || span_starts(clean, "##[") ||
		    span_starts(clean, "##vso[") || span_starts(clean, "##teamcity["))
			buf_putc(out, ' ');
		/* Any byte beyond ASCII may be part of a space that the CI system trims. */
		line_is_blank = c == '\n' || (line_is_blank && (c == ' ' || c == '\t' || c & 0x80));
	}
}

void shell_quote(struct buf *out, const char *word)
{
	bool plain = *word != '\0';

	for (const char *c = word; *c; c++)
		plain &= isalnum((unsigned char)*c) || strchr("_-./:,+@%", *c) ||
			 (*c == '=' && c != word);
	if (plain) {
		buf_puts(out, word);
		return;
	}
	buf_putc(out, '\'');
	for (const char *c = word; *c; c++) {
		if (*c == '\'')
			buf_puts(out, "'\\''");
		else
			buf_putc(out, *c);
	}
	buf_putc(out, '\'');
}

void shell_join(struct buf *out, const struct strvec *words)
{
	for (size_t i = 0; i < words->len; i++) {
		buf_puts(out, i ? " " : "");
		shell_quote(out, words->items[i]);
	}
}

bool wildcard_matches(const char *pattern, const char *text)
{
	const char *after_star = NULL, *retry = NULL;

	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern == '?' || *pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	return pattern[strspn(pattern, "*")] == '\0';
}

size_t edit_distance(const char *a, const char *b)
{
	size_t width = strlen(b), distance;
	size_t *row = xcalloc(width + 1, sizeof(*row));

	for (size_t j = 0; j <= width; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= width; j++) {
			size_t above = row[j];
			bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);

			row[j] = MIN(MIN(above, row[j - 1]) + 1, diagonal + !same);
			diagonal = above;
		}
	}
	distance = row[width];
	free(row);
	return distance;
}

const char *nearest_word(const char *typed, const char *const *words)
{
	size_t best = MAX(strlen(typed) / 2, 2) + 1;
	const char *nearest = NULL;

	for (; *words; words++) {
		size_t distance = edit_distance(typed, *words);

		if (distance < best) {
			best = distance;
			nearest = *words;
		}
	}
	return nearest;
}

void text_duration(struct buf *out, double seconds)
{
	long whole = seconds < 1e9 && seconds > 0 ? (long)seconds : 0;

	if (seconds < 1)
		buf_printf(out, "%.0f ms", seconds * 1000);
	else if (seconds < 60)
		buf_printf(out, "%.1f s", seconds);
	else if (seconds < 3600)
		buf_printf(out, "%ld min %02ld s", whole / 60, whole % 60);
	else
		buf_printf(out, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
