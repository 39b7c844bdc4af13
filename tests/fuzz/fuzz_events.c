/*
 * What test processes say: the channel's frames, agents' events, GoogleTest's stream, the XML
 * reports, and CTest's output rules.
 */
#include "exec/deframer.h"
#include "exec/protocol.h"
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

static void fuzz_agent_event(struct span text)
{
	json_t *json = json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
	struct listing listing = {0};
	struct event event;

	if (protocol_read_event(json, &event)) {
		free(span_dup(event.text));
		if (!event.name || event.test < -1 || event.ending == ENDING_UNFINISHED)
			abort();
	}
	protocol_read_listed(json, &listing);
	listing_release(&listing);
	json_decref(json);
}

static void transcribe_output(void *transcript, struct span bytes)
{
	buf_add(transcript, bytes);
}

static void transcribe_message(void *transcript, const struct message *message)
{
	buf_printf(transcript, "[%d]", message->pid);
	buf_add(transcript, message->bytes);
}

static void deframe(struct span rest, size_t piece, struct buf *transcript)
{
	struct deframer deframer = {"0123456789abcdef",
				    {transcribe_output, transcribe_message, transcript}};

	for (; rest.len; rest = span_from(rest, MIN(piece, rest.len)))
		deframer_feed(&deframer, (struct span){rest.data, MIN(piece, rest.len)});
	deframer_end(&deframer);
	deframer_release(&deframer);
}

/* Where the reads of a pipe happen to end must make no difference. */
static void fuzz_frames(struct span bytes)
{
	struct buf whole = {0}, pieces = {0};

	deframe(bytes, bytes.len, &whole);
	deframe(bytes, bytes.len % 41 + 1, &pieces);
	if (whole.len != pieces.len ||
	    memcmp(buf_string(&whole), buf_string(&pieces), whole.len) != 0)
		abort();
	buf_release(&whole);
	buf_release(&pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span bytes = {(const char *)data, size};
	struct span rest = bytes, line;

	while (span_split(&rest, '\n', &line))
		fuzz_agent_event(line);
	fuzz_frames(bytes);
	fuzz_gtest(bytes);
	fuzz_xml_report(bytes);
	fuzz_ctest_rules(bytes);
	return 0;
}
