#include "report/excerpt.h"

#include "base/text.h"
#include "diagnose/frames.h"
#include "report/gist.h"
#include "report/place.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	OUTPUT_LINES = 8,
	OUTPUT_BYTES = 64 << 10,
	LINE_BYTES = 240,
	FUNCTION_BYTES = 100,
	INNER_FRAMES = 3
};

static void put_place(struct buf *out, const char *file, int line)
{
	safe_line(out, file, LINE_BYTES);
	if (file && line > 0)
		buf_printf(out, ":%d", line);
}

void failure_title(struct buf *out, const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	struct place place = place_of_failure(test);

	buf_puts(out, cause_words(cause));
	buf_puts(out, cause->kernel ? " in kernel " : "");
	safe_line(out, cause->kernel, LINE_BYTES);
	buf_puts(out, !place.file ? "" : place.is_definition ? " in the test at " : " at ");
	put_place(out, place.file, place.line);
}

static void put_frame(struct buf *out, const struct frame *frame, bool with_source)
{
	struct buf function = {0};

	if (frame->language == FRAME_PYTHON)
		buf_puts(&function, frame->function);
	else
		function_bare_name(&function, frame->function);
	buf_puts(out, "  at ");
	put_place(out, frame_file(frame), frame->line);
	buf_puts(out, frame->file && function.len ? " in " : "");
	safe_line(out, function.data, FUNCTION_BYTES);
	buf_puts(out, frame->language == FRAME_DEVICE ? " [GPU]\n" : "\n");
	if (with_source && frame->source) {
		buf_puts(out, "       ");
		safe_text(out, first_line(frame->source), LINE_BYTES);
		buf_putc(out, '\n');
	}
	buf_release(&function);
}

static bool is_at(const struct frame *frame, const char *file, int line)
{
	return file && frame->line == line &&
	       (string_equals(frame->file, file) || string_equals(frame->own_file, file));
}

/* The place in generated or foreign code, which the title leaves out. */
static void put_named_place(struct buf *out, const struct cause *cause, struct place place)
{
	char *text = cause->file ? place_text(cause->file, cause->line) : NULL;
	bool is_shown = !text || span_find(buf_span(out), cause->file) ||
			(place.line == cause->line &&
			 string_ends(cause->file, place.file ? place.file : "/"));

	VEC_EACH (frame, &cause->frames)
		is_shown |= is_at(frame, cause->file, cause->line);
	if (!is_shown)
		put_frame(out, &(struct frame){.file = cause->file, .line = cause->line}, false);
	free(text);
}

/* The innermost frames of the user's code, the one in the title, and the test's own. */
static void put_frames(struct buf *out, const struct test *test, struct place place)
{
	const struct cause *cause = test->judgement->cause;
	struct stretch stretch = stretch_of_failure(test);
	const struct frame *folded = NULL;
	size_t seen = 0, left_out = 0;
	bool any_own = false, has_title = false;

	for (size_t at = stretch.start; at < stretch.end; at++)
		any_own |= frame_is_users(&cause->frames.items[at]);
	for (size_t at = stretch.start; at < stretch.end; at++) {
		const struct frame *frame = &cause->frames.items[at];
		bool is_title = !has_title && is_at(frame, place.file, place.line);
		bool is_key = is_title || at == stretch.test;

		has_title |= is_title;
		if (!is_key && !frame_is_users(frame) && !is_at(frame, cause->file, cause->line) &&
		    (any_own || !(frame->file || frame->function)))
			continue;
		if (++seen > INNER_FRAMES && !is_key) {
			folded = frame;
			left_out++;
			continue;
		}
		if (left_out == 1)
			put_frame(out, folded, false);
		else if (left_out)
			buf_printf(out, "  … %zu more frames\n", left_out);
		left_out = 0;
		put_frame(out, frame, is_key || (seen == 1 && place.is_definition));
	}
	if (left_out)
		buf_printf(out, "  … %zu more frame%s\n", left_out, plural(left_out));
}

void failure_excerpt(struct buf *out, const struct test *test)
{
	struct place place = place_of_failure(test);
	struct buf text = {0};

	cause_gist(&text, test->judgement->cause);
	put_named_place(&text, test->judgement->cause, place);
	put_frames(&text, test, place);
	buf_add(out, buf_span(&text));
	buf_release(&text);
}

bool failure_needs_output(const struct test *test)
{
	return test->judgement->cause->vague && !test->judgement->cause->frames.len;
}

/* From here on the lines are our inspectors', or a stack that the frames show already. */
static bool starts_inspection(struct span line)
{
	return span_starts(line, "culprit: ") || span_starts(line, "Fatal Python error: ") ||
	       span_find(line, "(most recent call first):") || span_starts(line, "#0 ") ||
	       span_starts(line, "[Thread debugging") || span_starts(line, "[New LWP") ||
	       span_find(line, ")[0x");
}

/* GoogleTest's own lines, such as "[ RUN      ] A.b" and "a.cc:3: Failure". */
static bool is_frameworks(struct span line)
{
	return (span_starts(line, "[") && span_starts(span_from(line, 11), "] ") &&
		strspn(line.data + 1, " =-ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 10) ||
	       span_equals(span_from(line, line.len - MIN(line.len, strlen(": Failure"))),
			   ": Failure");
}

static bool is_news(struct span line, const struct cause *cause)
{
	struct span words = span_trim(line), detail = span_of(cause->display.detail), quoted;

	while (span_split(&detail, '\n', &quoted))
		if (span_holds(words, span_trim(quoted)))
			return false;
	return words.len && !is_frameworks(line) && !span_equals(line, "Failed") &&
	       !span_holds(span_of(cause->message), words);
}

void failure_output(struct buf *out, const struct test *test, const char *folder)
{
	const struct attempt *source = test->judgement->source;
	struct span rest, line, last[OUTPUT_LINES];
	struct buf output = {0};
	struct attempt own;
	size_t count = 0;
	bool in_traceback = false;

	if (!source || !source->cause)
		return;
	own = *source;
	if (!failure_needs_output(test) && source->cause->display.printed < OUTPUT_BYTES)
		own.log_length = MIN(own.log_length, source->cause->display.printed);
	safe_output(&output, folder, &own, OUTPUT_BYTES);
	for (rest = buf_span(&output); span_split(&rest, '\n', &line);) {
		if (starts_inspection(line) && !failure_needs_output(test))
			break;
		/* The frames show it. */
		in_traceback = test->judgement->cause->frames.len &&
			       (span_equals(line, "Traceback (most recent call last):") ||
				(in_traceback && span_starts(line, "  ")));
		if (!in_traceback && !span_starts(line, "culprit: ") &&
		    is_news(line, test->judgement->cause))
			last[count++ % OUTPUT_LINES] = line;
	}
	buf_puts(out, count ? "The output ends:\n" : "");
	for (size_t at = count - MIN(count, OUTPUT_LINES); at < count; at++) {
		buf_puts(out, "  | ");
		safe_text(out, last[at % OUTPUT_LINES], LINE_BYTES);
		buf_putc(out, '\n');
	}
	buf_release(&output);
}
