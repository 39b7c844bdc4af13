/* What native frameworks say: GoogleTest's stream, the XML reports, and CTest's output rules. */
#include "frameworks/ctest/ctest.h"
#include "frameworks/gtest/receiver.h"
#include "frameworks/xml_suite/xml_suite.h"

enum {
	TESTS = 3
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Touches all that the runner would, and checks that it is told only of tests that exist. */
static void check_event(struct sink *sink, const struct event *event)
{
	free(span_dup(event->text));
	free(xstrdup(event->name));
	if (event->test < 0 || event->test >= TESTS || event->rank < 0)
		abort();
}

static int identify(void *context, const struct gtest_stream *stream, const char *name)
{
	return (int)(strlen(name) % (TESTS + 2)) - 2;
}

static void observe(void *context, const struct gtest_stream *stream, const struct event *event)
{
	check_event(NULL, event);
}

static void fuzz_gtest(struct span rest)
{
	struct gtest_receiver receiver = {
		{identify, observe, NULL}, .expected = TESTS, .listener = -1};
	struct span line;

	/* Each line is a message, from one of two processes. */
	while (span_split(&rest, '\n', &line))
		gtest_receiver_message(&receiver, &(struct message){span_starts(line, "1"), line});
	VEC_EACH (source, &receiver.sources)
		gtest_stream_finish(&(*source)->stream, NULL);
	gtest_receiver_release(&receiver);
}

static void fuzz_xml_report(struct span rest)
{
	struct xml_suite *suite = xcalloc(1, sizeof(*suite));
	struct sink sink = {.emit = check_event};
	struct xml_report report = {.suite = suite, .sink = &sink, .keeps_details = true};
	struct listing listing = {0};
	struct span piece;

	for (int i = 0; i < TESTS; i++)
		xml_suite_add(suite, (struct xml_case){xstrdup(i ? "twin" : "a"), .line = i});
	xml_suite_make_listing(suite, &listing);
	while (span_split(&rest, '\n', &piece))
		xml_report_feed(&report, piece);
	xml_report_release(&report);
	listing_release(&listing);
	xml_suite_close(suite);
}

/* The first line is the expression, and the rest is the output. */
static void fuzz_ctest_rules(struct span rest)
{
	struct ctest_entry entry = {0};
	struct ctest_watch watch = {.entry = &entry};
	struct span expression = {0};
	struct buf reason = {0};

	span_split(&rest, '\n', &expression);
	entry.properties =
		json_pack("{s:[s#]}", "FAIL_REGULAR_EXPRESSION",
			  expression.data ? expression.data : "", (int)MIN(expression.len, 24));
	ctest_watch_output(&watch, (struct span){rest.data, MIN(rest.len, 16)});
	if (ctest_watch_verdict(&watch, 1, &reason) != ENDING_FAILED)
		abort();
	ctest_watch_release(&watch);
	buf_release(&reason);
	json_decref(entry.properties);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span bytes = {(const char *)data, size};

	fuzz_gtest(bytes);
	fuzz_xml_report(bytes);
	fuzz_ctest_rules(bytes);
	return 0;
}
