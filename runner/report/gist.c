#include "report/gist.h"

#include "base/text.h"
#include "model/wording.h"
#include "report/safe_text.h"

enum {
	MOST_LINES = 8,
	MOST_LINES_BESIDE_DETAIL = 3,
	LINE_BYTES = 240,
	LONGEST_ARRAY = 80
};

/* The length of the list of numbers that starts the text, which may be cut off anywhere; or 0. */
static size_t array_length(struct span text)
{
	size_t end = 0;
	int depth = 0;

	for (size_t at = 0; at < text.len; at++) {
		char c = text.data[at];

		/* Signs, exponents, and the letters of nan, inf, True and False. */
		if (!c || !strchr("[] ,.\n\\0123456789+-ejnaifTruFls", c))
			return span_find((struct span){text.data, at}, "...") ? end : 0;
		depth += (c == '[') - (c == ']');
		end = strchr("].0123456789", c) ? at + 1 : end;
		if (!depth || (c == '.' && span_starts(span_from(text, at), "...\n ") &&
			       !span_starts(span_from(text, at), "...\n  ")))
			return depth ? at + strlen("...") : at + 1;
	}
	return end;
}

static void put_without_arrays(struct buf *out, struct span text)
{
	while (text.len) {
		size_t len = text.data[0] == '[' ? array_length(text) : 0;
		struct span array = {text.data, MAX(len, 1)};

		if (len > LONGEST_ARRAY || span_find(array, "..."))
			buf_puts(out, "[…]");
		else
			buf_add(out, array);
		text = span_from(text, array.len);
	}
}

/* pytest explains every part of an expression, and the Python agent adds facts in that form. */
static bool take_explanation(struct span *line)
{
	struct span rest = span_trim(*line);

	if (!span_take(&rest, "+  "))
		return false;
	rest = span_trim(rest);
	if (!span_take(&rest, "where ") && !span_take(&rest, "and "))
		return false;
	*line = rest;
	return true;
}

/* As in "assert False", "assert tensor(False)" and unittest's "False is not true". */
static bool says_only_false(struct span line)
{
	span_take(&line, "AssertionError: ");
	return span_equals(line, "False is not true") || span_equals(line, "AssertionError") ||
	       (span_take(&line, "assert ") && !span_find(line, " ") && word_has(line, "False")) ||
	       span_starts(line, "assert tensor(False, ");
}

/* Whether nothing is left of the line, or the cause's detail says the same better. */
static bool is_covered(const struct cause *cause, struct span line)
{
	if ((span_starts(line, " ACTUAL: ") || span_starts(line, " DESIRED: ")) &&
	    span_find(line, "([…]"))
		return true;
	return cause->display.detail &&
	       (says_only_false(line) || span_starts(line, "Max absolute difference: "));
}

/* Where the message itself begins to quote the code, or goes on to the next error. */
static bool starts_quotation(const struct cause *cause, struct span line)
{
	struct span detail = span_of(cause->display.detail), quoted;

	while (span_split(&detail, '\n', &quoted))
		if (span_holds(line, span_trim(quoted)))
			return true;
	return span_find(line, "rror:") != NULL;
}

/* The frames show these. */
static bool names_caller(const struct cause *cause, struct span line, struct span rest)
{
	return cause->frames.len > 1 &&
	       (span_starts(line, CALLER_NOTICE) || span_starts(rest, CALLER_NOTICE)) &&
	       (span_starts(line, "In ") || span_find(line, " call in "));
}

static void put_line(struct buf *out, const char *prefix, struct span line)
{
	buf_puts(out, prefix);
	safe_text(out, line, LINE_BYTES);
	buf_putc(out, '\n');
}

void cause_gist(struct buf *out, const struct cause *cause)
{
	bool quotes = span_find(span_of(cause->display.detail), "\n") != NULL;
	size_t most = cause->display.detail ? MOST_LINES_BESIDE_DETAIL : MOST_LINES, lines = 0;
	struct buf safe = {0}, brief = {0}, facts = {0};
	struct span rest, line;

	safe_text(&safe, span_trim(span_of(cause->message)), SIZE_MAX);
	put_without_arrays(&brief, buf_span(&safe));
	for (rest = buf_span(&brief); span_split(&rest, '\n', &line);) {
		if (take_explanation(&line)) {
			if (span_starts(line, "the loop's ") ||
			    (!cause->display.detail && !span_find(line, " = ") &&
			     span_find(line, " differ")))
				put_line(&facts, "", line);
		} else if (quotes && lines && starts_quotation(cause, line)) {
			break;
		} else if (!is_covered(cause, line) && !names_caller(cause, line, rest) &&
			   lines++ < most) {
			put_line(out, "", line);
		}
	}
	if (lines > most && !cause->display.detail)
		buf_printf(out, "… %zu more line%s\n", lines - most, plural(lines - most));
	for (rest = span_of(cause->display.detail); span_split(&rest, '\n', &line);)
		put_line(out, quotes ? "    " : "", line);
	buf_add(out, buf_span(&facts));
	if (cause->other_errors > 0)
		buf_printf(out, "(and %d more error%s)\n", cause->other_errors,
			   plural((size_t)cause->other_errors));
	buf_release(&safe);
	buf_release(&brief);
	buf_release(&facts);
}
