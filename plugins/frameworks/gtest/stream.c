#include "frameworks/gtest/stream.h"

#include "frameworks/native/native.h"

#include <ctype.h>

static void parts_release(struct gtest_parts *parts)
{
	buf_release(&parts->as_failures);
	buf_release(&parts->last_message);
	parts->surely_failed = false;
}

static void doubt_release(struct gtest_doubt *doubt)
{
	string_replace(&doubt->name, NULL);
	parts_release(&doubt->parts);
}

static void emit(struct gtest_stream *stream, struct event event)
{
	event.rank = stream->rank;
	if (event.test >= 0)
		stream->observer->emit(stream->observer->context, stream, &event);
}

static void emit_end(struct gtest_stream *stream, struct gtest_doubt *test, enum ending ending)
{
	struct event end = {EVENT_END, .test = test->test, .name = test->name, .ending = ending,
			    .gpu_error = stream->gpu_error};

	if (ending == ENDING_FAILED) {
		end.text = buf_span(&test->parts.as_failures);
		stream->suite_explained = stream->run_explained = true;
	} else if (ending == ENDING_SKIPPED) {
		end.text = span_trim(buf_span(&test->parts.last_message));
	}
	if (ending == ENDING_FAILED && test->test == GTEST_UNLISTED)
		end = (struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS, .name = test->name,
				     .text = end.text};
	emit(stream, end);
	doubt_release(test);
}

static void emit_entry(struct gtest_stream *stream, const char *step, struct span text)
{
	char *name =
		xasprintf("%s%s%s", buf_string(&stream->suite), stream->suite.len ? "." : "", step);

	emit(stream,
	     (struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS, .name = name, .text = text});
	stream->suite_explained = stream->run_explained = true;
	free(name);
}

static void report_step(struct gtest_stream *stream, const char *step, struct gtest_parts *parts,
			bool failed)
{
	if (failed && parts->as_failures.len > 0)
		emit_entry(stream, step, buf_span(&parts->as_failures));
	parts_release(parts);
}

static void settle_current(struct gtest_stream *stream, enum ending ending)
{
	stream->awaiting_verdict = false;
	emit_end(stream, &stream->current, ending);
}

/* Leaves the test that has just ended to be settled by what comes later. */
static void defer_current(struct gtest_stream *stream)
{
	if (!stream->awaiting_verdict)
		return;
	stream->awaiting_verdict = false;
	emit(stream, (struct event){EVENT_UNCLEAR, .test = stream->current.test,
				    .name = stream->current.name});
	VEC_PUSH(&stream->doubts, stream->current);
	stream->suite_doubts++;
	stream->current = (struct gtest_doubt){0};
}

static void settle_suite_doubts(struct gtest_stream *stream, enum ending ending)
{
	size_t first = stream->doubts.len - stream->suite_doubts;

	if (stream->awaiting_verdict)
		settle_current(stream, ending);
	for (size_t i = first; i < stream->doubts.len; i++)
		emit_end(stream, &stream->doubts.items[i], ending);
	stream->doubts.len = first;
	stream->suite_doubts = 0;
}

static void on_test_start(struct gtest_stream *stream, struct span name)
{
	struct gtest_doubt *test = &stream->current;

	defer_current(stream);
	doubt_release(test);
	test->name = xasprintf("%s.%.*s", buf_string(&stream->suite), SPAN_ARGS(name));
	test->test = stream->observer->identify(stream->observer->context, stream, test->name);
	stream->in_test = stream->suite_has_tests = true;
	stream->expected -= test->test >= 0;
	emit(stream, (struct event){EVENT_START, .test = test->test, .name = test->name});
}

static void on_test_end(struct gtest_stream *stream, bool passed)
{
	if (!stream->in_test)
		return;
	stream->in_test = false;
	stream->awaiting_verdict = true;
	if (passed)
		settle_current(stream, ENDING_PASSED);
}

static void on_suite_start(struct gtest_stream *stream, struct span name)
{
	defer_current(stream);
	buf_truncate(&stream->suite, 0);
	buf_add(&stream->suite, name);
	stream->any_suite = true;
	stream->suite_has_tests = stream->suite_explained = false;
	stream->suite_doubts = 0;
}

static void on_suite_end(struct gtest_stream *stream, bool passed)
{
	size_t doubts = stream->suite_doubts + stream->awaiting_verdict;
	bool unexplained = !passed && !stream->suite_explained;
	bool steps =
		stream->suite_set_up.as_failures.len || stream->suite_tear_down.as_failures.len;

	if (passed)
		settle_suite_doubts(stream, ENDING_SKIPPED);
	else if (unexplained && doubts == 1 && !steps)
		settle_suite_doubts(stream, ENDING_FAILED);
	report_step(stream, "TearDownTestSuite", &stream->suite_tear_down, !passed);
	report_step(stream, "SetUpTestSuite", &stream->suite_set_up,
		    !passed && (stream->suite_set_up.surely_failed ||
				(!stream->suite_explained && doubts == 0)));
	if (!passed && !stream->suite_explained && doubts == 0)
		emit_entry(stream, "result",
			   span_of("the suite failed, though none of its tests did"));
	/* The last test of a process can wait for the XML, and so never needs another run. */
	if (stream->expected > 0)
		defer_current(stream);
	buf_truncate(&stream->suite, 0);
}

static void on_program_end(struct gtest_stream *stream, bool passed)
{
	stream->ended = true;
	stream->passed = passed;
}

static void on_fault(struct gtest_stream *stream, struct span code)
{
	char *digits = span_dup(code);

	string_to_int(digits, &stream->gpu_error);
	free(digits);
}

static void decode(struct buf *out, struct span text)
{
	for (size_t i = 0; i < text.len; i++) {
		const char *at = text.data + i;

		if (*at == '%' && i + 2 < text.len && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			buf_putc(out, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
			i += 2;
		} else {
			buf_putc(out, *at);
		}
	}
}

/* Only ever used to report more: a message without these words may still be a failure. */
static bool reads_as_failure(struct span message)
{
	return span_equals(span_trim(message), "Failed") || span_starts(message, "Failed\n") ||
	       span_starts(message, "Expected equality of") || span_starts(message, "Expected: ") ||
	       span_starts(message, "Value of: ") ||
	       span_starts(message, "The difference between") ||
	       span_starts(message, "C++ exception with") ||
	       span_starts(message, "Unknown C++ exception");
}

static struct gtest_parts *parts_now(struct gtest_stream *stream)
{
	if (stream->in_test)
		return &stream->current.parts;
	if (stream->suite.len > 0)
		return stream->suite_has_tests ? &stream->suite_tear_down : &stream->suite_set_up;
	return stream->any_suite ? &stream->environment_tear_down : &stream->environment_set_up;
}

static void on_part(struct gtest_stream *stream, struct span fields)
{
	struct gtest_parts *parts = parts_now(stream);
	struct buf file = {0}, message = {0};
	struct span field, line = {0};

	while (span_split(&fields, '&', &field))
		if (span_take(&field, "file="))
			decode(&file, field);
		else if (span_take(&field, "line="))
			line = field;
		else if (span_take(&field, "message="))
			decode(&message, field);
	if (!span_equals(span_trim(buf_span(&message)), "Succeeded") &&
	    !span_starts(buf_span(&message), "Succeeded\n")) {
		failure_add(&parts->as_failures, buf_span(&file), line, buf_span(&message));
		parts->surely_failed |= reads_as_failure(buf_span(&message));
		buf_truncate(&parts->last_message, 0);
		buf_add(&parts->last_message, buf_span(&message));
	}
	buf_release(&file);
	buf_release(&message);
}

void gtest_stream_line(struct gtest_stream *stream, struct span line)
{
	if (stream->ended || !span_take(&line, "event="))
		return;
	if (span_take(&line, "TestStart&name="))
		on_test_start(stream, line);
	else if (span_take(&line, "TestEnd&passed="))
		on_test_end(stream, span_starts(line, "1"));
	else if (span_take(&line, "Verdict&skipped=") && stream->awaiting_verdict)
		settle_current(stream, span_starts(line, "1") ? ENDING_SKIPPED : ENDING_FAILED);
	else if (span_take(&line, "TestPartResult&"))
		on_part(stream, line);
	else if (span_take(&line, "TestCaseStart&name="))
		on_suite_start(stream, line);
	else if (span_take(&line, "TestCaseEnd&passed="))
		on_suite_end(stream, span_starts(line, "1"));
	else if (span_take(&line, "Fault&code="))
		on_fault(stream, line);
	else if (span_take(&line, "TestProgramStart"))
		stream->began = true;
	else if (span_take(&line, "TestProgramEnd&passed="))
		on_program_end(stream, span_starts(line, "1"));
}

void gtest_stream_exited_well(struct gtest_stream *stream)
{
	if (stream->ended || stream->in_test || stream->expected > 0)
		return;
	if (stream->suite.len > 0) {
		report_step(stream, "SetUpTestSuite", &stream->suite_set_up,
			    stream->suite_set_up.surely_failed);
		report_step(stream, "TearDownTestSuite", &stream->suite_tear_down,
			    stream->suite_tear_down.surely_failed);
	}
	on_program_end(stream, !stream->run_explained &&
				       !stream->environment_set_up.surely_failed &&
				       !stream->environment_tear_down.surely_failed);
}

static void report_environment(struct gtest_stream *stream, bool doubts_remain)
{
	struct gtest_parts *set_up = &stream->environment_set_up;
	bool failed = stream->ended && !stream->passed;

	/* A death outside the tests is reported as such, with all that was printed. */
	if (!stream->ended && stream->suite_has_tests)
		report_step(stream, "SetUpTestSuite", &stream->suite_set_up,
			    stream->suite_set_up.surely_failed);
	buf_truncate(&stream->suite, 0);
	report_step(stream, "Environment.TearDown", &stream->environment_tear_down, failed);
	if (set_up->as_failures.len > 0 && (failed || (!stream->ended && stream->any_suite)) &&
	    (set_up->surely_failed || !stream->any_suite || (failed && !stream->run_explained)))
		emit_entry(stream, "Environment.SetUp", buf_span(&set_up->as_failures));
	if (failed && !stream->run_explained && !doubts_remain)
		emit_entry(stream, "GoogleTest.result",
			   span_of("the program failed, though none of its tests did"));
}

void gtest_stream_finish(struct gtest_stream *stream,
			 enum ending (*lookup)(void *context, const struct gtest_stream *stream,
					       int test))
{
	void *context = stream->observer->context;
	bool doubts_remain = false;

	if (stream->awaiting_verdict) {
		enum ending ending =
			lookup ? lookup(context, stream, stream->current.test) : ENDING_UNFINISHED;

		if (ending != ENDING_UNFINISHED)
			settle_current(stream, ending);
		else if (stream->expected <= 0 || stream->current.parts.surely_failed)
			settle_current(stream, ENDING_FAILED);
		defer_current(stream);
	}
	VEC_EACH (doubt, &stream->doubts) {
		enum ending ending =
			lookup ? lookup(context, stream, doubt->test) : ENDING_UNFINISHED;

		if (ending != ENDING_UNFINISHED)
			emit_end(stream, doubt, ending);
		doubts_remain |= ending == ENDING_UNFINISHED;
	}
	report_environment(stream, doubts_remain);
}

void gtest_stream_release(struct gtest_stream *stream)
{
	VEC_EACH (doubt, &stream->doubts)
		doubt_release(doubt);
	VEC_RELEASE(&stream->doubts);
	doubt_release(&stream->current);
	buf_release(&stream->suite);
	parts_release(&stream->environment_set_up);
	parts_release(&stream->suite_set_up);
	parts_release(&stream->suite_tear_down);
	parts_release(&stream->environment_tear_down);
}
