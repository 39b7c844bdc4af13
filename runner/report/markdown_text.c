#include "report/markdown_text.h"

#include "report/safe_text.h"

#include <ctype.h>

enum {
	CODE_BYTES = 200,
	SENTENCE_BYTES = 600,
	SHORTEST_HASH = 7,
	SHORTEST_FENCE = 3
};

static size_t longest_backticks(struct span text)
{
	size_t longest = 0, run = 0;

	for (size_t i = 0; i < text.len; i++) {
		run = text.data[i] == '`' ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	return longest;
}

static void put_backticks(struct buf *out, size_t count)
{
	while (count--)
		buf_putc(out, '`');
}

static void put_span(struct buf *out, struct span safe)
{
	size_t inside = longest_backticks(safe);
	const char *padding = inside || !safe.len ? " " : "";

	put_backticks(out, inside + 1);
	buf_printf(out, "%s%.*s%s", padding, SPAN_ARGS(safe), padding);
	put_backticks(out, inside + 1);
}

void markdown_code(struct buf *out, const char *raw)
{
	struct buf safe = {0};

	safe_line(&safe, raw, CODE_BYTES);
	put_span(out, buf_span(&safe));
	buf_release(&safe);
}

void markdown_link(struct buf *out, const char *raw, const char *url)
{
	buf_puts(out, url ? "[" : "");
	markdown_code(out, raw);
	if (url)
		buf_printf(out, "](%s)", url);
}

/* Letters and digits, as in "trunk's", "out-of-date", "0.02" or "30%", but no commit's hash. */
static bool is_plain_word(struct span word)
{
	size_t hex = 0;

	for (size_t i = 0; i < word.len; i++) {
		unsigned char c = word.data[i], before = i ? word.data[i - 1] : ' ';
		unsigned char after = i + 1 < word.len ? word.data[i + 1] : ' ';

		hex = isxdigit(c) ? hex + 1 : 0;
		if (hex >= SHORTEST_HASH ||
		    !(isalnum(c) || (strchr("'-", c) && isalnum(before) && isalpha(after)) ||
		      (strchr(".,", c) && isdigit(before) && isdigit(after)) ||
		      (c == '%' && isdigit(before) && after == ' ')))
			return false;
	}
	return true;
}

static void put_word(struct buf *out, struct span word)
{
	struct span core = word;

	/* Brackets that belong to the word, as in f(x), stay with it. */
	if (core.len && core.data[0] == '(' && !memchr(core.data + 1, '(', core.len - 1))
		core = span_from(core, 1);
	while (core.len && (strchr(".,;:", core.data[core.len - 1]) ||
			    (core.data[core.len - 1] == ')' && !memchr(core.data, '(', core.len))))
		core.len--;
	buf_append(out, word.data, (size_t)(core.data - word.data));
	if (is_plain_word(core))
		buf_add(out, core);
	else
		put_span(out, core);
	buf_add(out, span_from(word, (size_t)(core.data - word.data) + core.len));
}

/* Our own sentences put commands in backticks. Gives the length of such a quotation, or 0. */
static size_t quotation_length(struct span text)
{
	const char *end = span_starts(text, "`") ? memchr(text.data + 1, '`', text.len - 1) : NULL;
	size_t len = end ? (size_t)(end - text.data) + 1 : 0;
	size_t next = len + strspn(text.data + len, ".,;:)");

	return len > 2 && (next == text.len || text.data[next] == ' ') ? len : 0;
}

void markdown_sentence(struct buf *out, const char *raw)
{
	struct buf safe = {0};
	struct span rest, word;

	safe_line(&safe, raw, SENTENCE_BYTES);
	for (rest = buf_span(&safe); rest.len;) {
		size_t quoted = quotation_length(rest);

		if (quoted)
			put_span(out, (struct span){rest.data + 1, quoted - 2});
		rest = span_from(rest, quoted);
		if (span_split(&rest, ' ', &word))
			put_word(out, word);
		buf_puts(out, rest.len ? " " : "");
	}
	buf_release(&safe);
}

void markdown_block(struct buf *out, const char *language, struct span safe)
{
	size_t fence = MAX(longest_backticks(safe) + 1, SHORTEST_FENCE);
	struct span line;

	put_backticks(out, fence);
	buf_printf(out, "%s\n", language);
	while (span_split(&safe, '\n', &line))
		buf_printf(out, "%s%.*s\n",
			   span_starts(line, "/") || span_starts(line, "`") ? " " : "",
			   SPAN_ARGS(line));
	put_backticks(out, fence);
	buf_putc(out, '\n');
}
