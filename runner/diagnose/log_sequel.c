/*
 * The lines that probably go on with a message whose end no format marks. They are only shown, so
 * taking one too many costs little.
 */
#include "diagnose/log_stream.h"

#include "base/text.h"

enum {
	MOST_SEQUEL_LINES = 12,
	MOST_PLAIN_LINES = 6,
	LONGEST_SEQUEL_LINE = 600
};

static bool ends_in(struct span text, const char *marks)
{
	text = span_trim_end(text);
	return text.len && text.data[text.len - 1] && strchr(marks, text.data[text.len - 1]);
}

/* An exception's message runs on; a printed line does only if it or the next line says so. */
static bool goes_on(struct sequel *sequel, struct stacks *stacks, const struct log_line *line,
		    struct span before)
{
	bool indented = span_trim(line->text).data != line->text.data;

	if (regex_match_any(&stacks->all.breaks, line->text))
		return false;
	/* A list of fields goes on to its last, which has no separator after it. */
	sequel->runs_on |= ends_in(before, ";");
	if (indented || ends_in(before, ":,") ||
	    regex_match_any(&stacks->all.continuations, line->text))
		return true;
	return sequel->runs_on && line->is_logged == sequel->is_logged &&
	       sequel->plain_lines++ < MOST_PLAIN_LINES;
}

void sequel_start(struct sequel *sequel, const struct log_line *line, bool runs_on)
{
	*sequel = (struct sequel){
		.lines_left = MOST_SEQUEL_LINES, .runs_on = runs_on, .is_logged = line->is_logged};
}

bool sequel_read(struct sequel *sequel, struct stacks *stacks, const struct log_line *line,
		 struct buf *out, struct span before)
{
	if (!sequel->lines_left)
		return false;
	sequel->lines_left--;
	if (!span_trim(line->text).len)
		return false;
	if (!goes_on(sequel, stacks, line, out->len ? buf_span(out) : before)) {
		sequel->lines_left = 0;
		return false;
	}
	buf_putc(out, '\n');
	buf_add(out, utf8_head(span_trim_end(line->text), LONGEST_SEQUEL_LINE));
	return true;
}
