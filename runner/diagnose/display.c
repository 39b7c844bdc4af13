#include "diagnose/display.h"

#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/checkout.h"
#include "diagnose/finding.h"

#include <limits.h>

/* As tracebacks.py writes it, before the line's number and a colon. */
#define COMPARISON_NOTICE "culprit: compared at line "

enum {
	LONGEST_LINE = 400,
	/* Triton quotes a dozen lines of the kernel between its error and the caret. */
	MOST_QUOTED_LINES = 14,
	SHOWN_BEFORE_CARET = 60
};

void display_strip(struct buf *out, struct span report)
{
	struct span line;

	while (span_split(&report, '\n', &line)) {
		if (span_starts(line, COMPARISON_NOTICE))
			continue;
		buf_add(out, line);
		buf_putc(out, '\n');
	}
}

static void put_line(struct buf *out, struct span line)
{
	buf_puts(out, out->len ? "\n" : "");
	text_clean(out, span_trim_end(line));
}

static void put_comparison(struct buf *out, const struct cause *cause, struct span report)
{
	struct span line, number;

	while (span_split(&report, '\n', &line)) {
		if (!span_take(&line, COMPARISON_NOTICE) || !span_split(&line, ':', &number))
			continue;
		VEC_EACH (frame, &cause->frames)
			if (!out->len && frame->line == line_number_from(number))
				put_line(out, span_trim(line));
	}
}

/* A compiler's error, with the code that it points at. */
struct quotation {
	struct span error, code, caret;
	bool is_root; /* the error is the cause's own */
};

/* pytest's mark goes, and the columns of the lines stay aligned. */
static struct span without_mark(struct span line)
{
	return span_starts(line, "E ") ? span_from(line, 1) : line;
}

/* GCC and newer Clang put "12 |" before the code, and "|" before the caret. */
static size_t gutter_of(struct span caret)
{
	struct span marks = span_trim(caret);

	return span_starts(marks, "|") ? (size_t)(marks.data - caret.data) + 1 : 0;
}

static bool is_caret(struct span line)
{
	line = span_from(line, gutter_of(line));
	for (size_t i = 0; i < line.len; i++)
		if (!strchr(" \t\r~^", line.data[i]))
			return false;
	return span_find(line, "^") != NULL;
}

static bool announces_error(struct span line)
{
	line = span_trim(line);
	return span_find(line, "rror:") || span_find(line, "error #") ||
	       span_find(line, "error[") ||
	       (span_starts(line, "File \"") && line.data[line.len - 1] == ':');
}

/* Warnings, notes and Python's own frames have carets too. */
static bool announces_other(struct span line)
{
	return span_find(line, "arning:") || span_find(line, "warning #") ||
	       span_find(line, "note:") || span_starts(span_trim(line), "File \"");
}

static void find_quotation(struct quotation *best, struct span text, const char *headline)
{
	struct span line, error = {0}, previous = {0};
	int distance = INT_MAX;

	while (!best->is_root && span_split(&text, '\n', &line)) {
		line = without_mark(line);
		if (announces_error(line)) {
			error = span_trim(line);
			distance = 0;
		} else if (announces_other(line)) {
			distance = INT_MAX;
		} else if (distance < MOST_QUOTED_LINES && distance++ && is_caret(line)) {
			bool is_root = span_find(error, headline) != NULL;

			if (is_root || !best->caret.len)
				*best = (struct quotation){error, previous, line, is_root};
		}
		previous = line;
	}
}

static size_t indent_of(struct span line)
{
	return span_trim(line).len ? (size_t)(span_trim(line).data - line.data) : 0;
}

/* Generated lines can be very long, so both start a little before the caret. */
static void put_quotation(struct buf *out, struct span code, struct span caret)
{
	size_t margin = MIN(indent_of(code), indent_of(caret));

	if (indent_of(caret) > margin + 2 * (size_t)SHOWN_BEFORE_CARET)
		margin = indent_of(caret) - SHOWN_BEFORE_CARET;
	put_line(out, span_from(code, margin));
	put_line(out, span_from(caret, margin));
}

static void quote_compiler(struct buf *out, struct cause *cause, const struct failure *failure)
{
	char *headline = xstrndup(cause->message, strcspn(cause->message, "\n"));
	struct quotation found = {0};

	if (cause->kind == KIND_COMPILE_ERROR || strcasestr(headline, "compil") ||
	    strcasestr(headline, "build fail")) {
		find_quotation(&found, failure->report, headline);
		find_quotation(&found, failure->output, headline);
	}
	if (found.caret.len) {
		struct span code = span_from(found.code, gutter_of(found.caret));

		/* The cause then says only that compiling failed. */
		if (cause->kind != KIND_COMPILE_ERROR && !found.is_root)
			put_line(out, found.error);
		put_quotation(out, code, span_from(found.caret, gutter_of(found.caret)));
		checkout_find_code(cause, code, failure);
	}
	free(headline);
}

void display_fill(struct cause *cause, const struct stacks *stacks, const struct failure *failure)
{
	struct buf detail = {0}, brief = {0};
	struct span rest, line;

	checkout_place(cause, stacks, failure);
	if (cause->kind == KIND_ASSERTION || cause->kind == KIND_NUMERIC_MISMATCH)
		put_comparison(&detail, cause, failure->report);
	else if (cause->kind == KIND_COMPILE_ERROR || cause->kind == KIND_EXCEPTION)
		quote_compiler(&detail, cause, failure);
	secrets_redact(&detail);
	for (rest = buf_span(&detail); span_split(&rest, '\n', &line);)
		put_line(&brief, utf8_head(line, LONGEST_LINE));
	cause->display.detail = brief.data;
	cause->display.printed = (int64_t)failure->output.len;
	buf_release(&detail);
}
