#include "report/excerpt.h"

#include "base/text.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	MESSAGE_LINES = 8,
	OUTPUT_LINES = 8,
	OUTPUT_BYTES = 8192,
	LINE_BYTES = 240,
	FUNCTION_BYTES = 100,
	MOST_FRAMES = 4
};

static size_t count_lines(struct span text)
{
	struct span line;
	size_t count = 0;

	while (span_split(&text, '\n', &line))
		count++;
	return count;
}

/* Lines `from` up to `to` of safe text. */
static void put_lines(struct buf *out, struct span text, size_t from, size_t to, const char *prefix)
{
	struct span line;

	for (size_t i = 0; i < to && span_split(&text, '\n', &line); i++) {
		if (i < from)
			continue;
		buf_puts(out, prefix);
		safe_text(out, line, LINE_BYTES);
		buf_putc(out, '\n');
	}
}

static void put_message(struct buf *out, const struct cause *cause)
{
	struct buf text = {0};
	size_t lines;

	safe_text(&text, span_trim(span_of(cause->message)), SIZE_MAX);
	lines = count_lines(buf_span(&text));
	put_lines(out, buf_span(&text), 0, MESSAGE_LINES, "");
	if (lines > MESSAGE_LINES)
		buf_printf(out, "… %zu more line%s\n", lines - MESSAGE_LINES,
			   plural(lines - MESSAGE_LINES));
	if (cause->other_errors > 0)
		buf_printf(out, "(and %d more error%s)\n", cause->other_errors,
			   plural((size_t)cause->other_errors));
	buf_release(&text);
}

static void put_frame(struct buf *out, const struct frame *frame, bool with_source)
{
	buf_puts(out, "  at ");
	safe_line(out, frame->file, LINE_BYTES);
	if (frame->file && frame->line > 0)
		buf_printf(out, ":%d", frame->line);
	buf_puts(out, frame->file && frame->function ? " in " : "");
	safe_line(out, frame->function, FUNCTION_BYTES);
	buf_puts(out, frame->language == FRAME_DEVICE ? " [GPU]\n" : "\n");
	if (with_source && frame->source) {
		buf_puts(out, "       ");
		safe_text(out, first_line(frame->source), LINE_BYTES);
		buf_putc(out, '\n');
	}
}

static bool frame_matters(const struct frame *frame, bool any_own)
{
	return (frame->file || frame->function) && (!frame->framework || !any_own);
}

/* The innermost frames of the user's code, and the outermost, which is the test's own line. */
static void put_frames(struct buf *out, const struct cause *cause)
{
	size_t total = 0, seen = 0;
	bool any_own = false;

	VEC_EACH (frame, &cause->frames)
		any_own |= frame_matters(frame, true);
	VEC_EACH (frame, &cause->frames)
		total += frame_matters(frame, any_own);
	VEC_EACH (frame, &cause->frames) {
		if (!frame_matters(frame, any_own))
			continue;
		if (++seen == total && total > MOST_FRAMES)
			buf_printf(out, "  … %zu more frame%s\n", total - MOST_FRAMES,
				   plural(total - MOST_FRAMES));
		if (seen < MOST_FRAMES || seen == total)
			put_frame(out, frame, seen == 1 || seen == total);
	}
}

static void put_output_end(struct buf *out, const char *folder, const struct attempt *attempt)
{
	struct buf whole = {0}, output = {0};
	struct span text, line;
	size_t lines;

	safe_output(&whole, folder, attempt, OUTPUT_BYTES);
	/* What our own inspectors added is already in the message. */
	for (text = buf_span(&whole); span_split(&text, '\n', &line);)
		if (!span_starts(line, "culprit: "))
			buf_printf(&output, "%.*s\n", SPAN_ARGS(line));
	buf_release(&whole);
	text = span_trim(buf_span(&output));
	lines = count_lines(text);
	buf_puts(out, lines ? "The output ends:\n" : "");
	put_lines(out, text, lines - MIN(lines, OUTPUT_LINES), lines, "  | ");
	buf_release(&output);
}

void cause_title(struct buf *out, const struct cause *cause)
{
	buf_puts(out, cause_words(cause));
	buf_puts(out, cause->kernel ? " in kernel " : "");
	safe_line(out, cause->kernel, LINE_BYTES);
	buf_puts(out, cause->file ? " at " : "");
	safe_line(out, cause->file, LINE_BYTES);
	if (cause->file && cause->line > 0)
		buf_printf(out, ":%d", cause->line);
}

void cause_excerpt(struct buf *out, const struct judgement *judgement, const char *folder)
{
	put_message(out, judgement->cause);
	put_frames(out, judgement->cause);
	if (judgement->cause->vague && !judgement->cause->frames.len && judgement->source)
		put_output_end(out, folder, judgement->source);
}
