#include "report/place.h"

#include "diagnose/frames.h"
#include "model/wording.h"

enum {
	DEEPEST_PRINTER = 16
};

/* Parts of the names of functions, and of paths, that exist to check results. */
static const char checking_words[] = "assert* expect* check* verify compare helper allclose "
				     "close near equal equals require";
static const char support_words[] = "test tests testing conftest helper helpers";

const char *frame_file(const struct frame *frame)
{
	return frame->own_file ? frame->own_file : frame->file;
}

static bool is_generated(const char *file)
{
	return *file == '<' || string_starts(file, "/tmp/") || string_starts(file, "/dev/shm/");
}

bool frame_is_users(const struct frame *frame)
{
	/* nvcc's launch stubs and GoogleTest's own code can have a line of the user's. */
	if (frame->own_file)
		return !frame->framework || (frame->file && strstr(frame->file, "-packages/"));
	return !frame->framework && (frame->file || frame->function);
}

static bool function_has(const struct frame *frame, const char *words)
{
	struct buf name = {0};
	bool has;

	function_bare_name(&name, frame->function);
	has = name.len && word_has(buf_span(&name), words);
	buf_release(&name);
	return has;
}

/* A program that aborts on purpose first prints its stack, often by waiting for a debugger. */
static bool only_reports(const struct cause *cause, const struct frame *frame)
{
	bool aborted =
		cause->kind != KIND_TIMEOUT &&
		(cause->kind != KIND_HOST_CRASH || span_find(span_of(cause->message), "SIGABRT"));

	return frame->language == FRAME_NATIVE &&
	       (function_has(frame, "backtrace stacktrace") ||
		span_find(span_of(frame->function), "signal handler called") ||
		(function_has(frame, "stack") && function_has(frame, "trace print dump")) ||
		(aborted && function_has(frame, "abort fatal die panic")));
}

/* How sure it is that this is the test's own frame; 0 for not at all. */
static int likeness_to_test(const struct frame *frame, const struct test *test)
{
	const char *function = frame->function ? frame->function : "";

	if (frame->language == FRAME_DEVICE || (!frame->file && !*function))
		return 0;
	if ((!frame->framework && strstr(function, "TestBody")) ||
	    (string_starts(function, "test") && strstr(test->name, function)))
		return 4;
	if (string_equals(function, "main") || string_starts(function, "main(") ||
	    string_equals(function, "<module>"))
		return frame_is_users(frame);
	if (test->file && string_equals(frame_file(frame), test->file))
		return 3;
	return 2 * frame_is_users(frame);
}

struct stretch stretch_of_failure(const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	struct stretch stretch = {0, cause->frames.len, SIZE_MAX};
	int best = 1;

	for (size_t at = 0; at < cause->frames.len; at++) {
		int likeness = likeness_to_test(&cause->frames.items[at], test);

		if (likeness >= best) {
			best = likeness;
			stretch.test = at;
		}
	}
	if (stretch.test != SIZE_MAX)
		stretch.end = stretch.test + 1;
	for (size_t at = 0; at + 1 < stretch.end && at < DEEPEST_PRINTER &&
			    cause->frames.items[at].language != FRAME_DEVICE;
	     at++)
		if (only_reports(cause, &cause->frames.items[at]))
			stretch.start = at + 1;
	return stretch;
}

static bool is_check(const struct cause *cause)
{
	return !cause->sticky &&
	       (cause->kind == KIND_ASSERTION || cause->kind == KIND_NUMERIC_MISMATCH);
}

/* Many tests fail at one line of a helper, which says nothing about any of them. */
static bool is_helper(const struct frame *frame, const struct test *test)
{
	const char *file = frame_file(frame);

	if (!is_check(test->judgement->cause) || likeness_to_test(frame, test) == 4)
		return false;
	return function_has(frame, checking_words) ||
	       (test->file && !string_equals(file, test->file) &&
		word_has(span_of(file), support_words));
}

/* Results of other runners and of version 0.1 were never looked up in a checkout. */
static bool was_looked_up(const struct cause *cause)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->own_file)
			return true;
	return cause->display.file != NULL;
}

static bool can_be_opened(const struct cause *cause, const struct frame *frame)
{
	if (!frame->file || !frame_is_users(frame))
		return false;
	/* The GPU's tools often give a file without its folder. */
	return frame->own_file || (!is_generated(frame->file) &&
				   (frame->language == FRAME_DEVICE || !was_looked_up(cause)));
}

static const struct frame *frame_at(const struct cause *cause, const char *file, int line)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->line == line && file && string_equals(frame_file(frame), file))
			return frame;
	return NULL;
}

/* The place that the error names beside its stack, if that is the user's. */
static struct place named_place(const struct cause *cause)
{
	const struct cause_display *display = &cause->display;
	bool is_bare = cause->file && !strchr(cause->file, '/');

	if (display->file)
		return frame_at(cause, display->file, display->line)
			       ? (struct place){0}
			       : (struct place){display->file, display->line};
	if (!cause->file || is_generated(cause->file) || frame_at(cause, cause->file, cause->line))
		return (struct place){0};
	if (was_looked_up(cause) ? is_bare && cause->kernel && cause->kind != KIND_COMPILE_ERROR
				 : *cause->file != '/')
		return (struct place){cause->file, cause->line};
	return (struct place){0};
}

struct place place_of_failure(const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	struct stretch stretch = stretch_of_failure(test);
	struct place named = named_place(cause), helper = {0};

	if (named.file)
		return named;
	for (size_t at = stretch.start; at < stretch.end; at++) {
		const struct frame *frame = &cause->frames.items[at];
		struct place place = {frame_file(frame), frame->line};

		if (!can_be_opened(cause, frame))
			continue;
		if (!is_helper(frame, test))
			return place;
		helper = place;
	}
	if (helper.file && (!test->file || !test->line || string_equals(helper.file, test->file)))
		return helper;
	if (test->file && *test->file != '/' && test->line > 0 && !cause_is_severe(cause) &&
	    cause->kind != KIND_DEVICE_UNHEALTHY)
		return (struct place){test->file, test->line, true};
	return (struct place){cause->file, cause->line};
}
