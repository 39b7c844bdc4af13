#include "frameworks/xml_suite/xml_suite.h"

enum {
	TEXT_LIMIT = 256 << 10,
	ELEMENT_LIMIT = 16 << 20
};

static void emit(struct xml_report *report, struct event event)
{
	event.rank = report->rank;
	report->sink->emit(report->sink, &event);
}

static bool is_same_twin(const struct xml_case *item, const struct strvec *attributes)
{
	const char *line = xml_attribute(attributes, "line"),
		   *tags = xml_attribute(attributes, "tags");
	int number;

	return line && string_to_int(line, &number) && number == item->line &&
	       string_equals(xml_attribute(attributes, "filename"), item->file) &&
	       (!item->tags || strcmp(tags ? tags : "", item->tags) == 0);
}

static int identify(struct xml_report *report, const struct strvec *attributes)
{
	const struct xml_case *cases = report->suite->cases.items;
	int best = -1;

	for (int i = strmap_get(&report->suite->by_name, report->name); i >= 0;
	     i = cases[i].next_twin) {
		if (report->seen[i] || cases[i].skipped)
			continue;
		if (is_same_twin(&cases[i], attributes))
			return i;
		best = best < 0 ? i : best;
	}
	return best;
}

static void start_test(struct xml_report *report, const struct strvec *attributes)
{
	struct buf *texts[] = {&report->failures, &report->context, &report->skip_reason,
			       &report->printed, &report->element};

	string_replace(&report->name, span_dup(span_of(xml_attribute(attributes, "name"))));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buf_truncate(texts[i], 0);
	report->ending = ENDING_UNFINISHED;
	report->in_test = true;
	report->test = identify(report, attributes);
	if (report->test < 0)
		return;
	report->seen[report->test] = true;
	report->started++;
	emit(report, (struct event){EVENT_START, .test = report->test});
}

static void end_test(struct xml_report *report)
{
	struct event end = {EVENT_END, .test = report->test, .ending = report->ending};

	/* The framework goes on to die of the signal, which the runner blames on this test. */
	if (report->crashed)
		return;
	if (report->ending == ENDING_FAILED && report->failures.len == 0)
		buf_puts(&report->failures, "no check failed, but the test was expected to fail or "
					    "broke a limit that it declares\n");
	if (report->ending == ENDING_FAILED)
		end.text = buf_span(&report->failures);
	else if (report->ending == ENDING_SKIPPED)
		end.text = buf_span(&report->skip_reason);
	report->in_test = false;
	report->any_failed |= report->ending == ENDING_FAILED;
	report->any_passed |= report->ending == ENDING_PASSED;
	if (report->printed.len > 0)
		emit(report, (struct event){EVENT_OUTPUT, .text = buf_span(&report->printed)});
	if (report->test >= 0)
		emit(report, end);
	else if (report->ending == ENDING_FAILED)
		emit(report, (struct event){EVENT_ENTRY, .scope = SCOPE_PROCESS,
					    .name = report->name, .text = end.text});
}

static void leave_test(struct xml_report *report)
{
	if (report->keeps_details && report->test >= 0 && report->element.len < ELEMENT_LIMIT) {
		struct xml_case *item = &report->suite->cases.items[report->test];

		if (report->rank == 0 || report->ending == ENDING_FAILED) {
			string_replace(&item->element, xstrdup(report->element.data));
			string_replace(&item->failures, xstrdup(report->failures.data));
		}
	}
	string_replace(&report->name, NULL);
}

static bool is_result(const char *element)
{
	return strcmp(element, "OverallResult") == 0 ||
	       strcmp(element, "OverallResultsAsserts") == 0;
}

static enum ending ending_of(const struct strvec *attributes)
{
	const char *success = xml_attribute(attributes, "success");
	const char *skips = xml_attribute(attributes, "skips");

	success = success ? success : xml_attribute(attributes, "test_case_success");
	/* Older doctests give only the counts. */
	if (success ? strcmp(success, "true") != 0
		    : !string_equals(xml_attribute(attributes, "failures"), "0"))
		return ENDING_FAILED;
	return skips && strcmp(skips, "0") != 0 ? ENDING_SKIPPED : ENDING_PASSED;
}

static bool is_failed_check(const char *element, const struct strvec *attributes)
{
	const char *type = xml_attribute(attributes, "type");

	if (type && (string_starts(type, "WARN") || string_ends(type, "_NOFAIL") ||
		     string_starts(type, "CHECKED_")))
		return false;
	if (strcmp(element, "Expression") == 0)
		return !string_equals(xml_attribute(attributes, "success"), "true");
	return string_index((const char *[]){"Failure", "Exception", "Message", NULL}, element) >=
	       0;
}

static void open_check(struct xml_report *report, const struct strvec *attributes)
{
	report->check.depth = report->depth;
	string_replace(&report->check.type, xstrdup(xml_attribute(attributes, "type")));
	string_replace(&report->check.file, xstrdup(xml_attribute(attributes, "filename")));
	string_replace(&report->check.line, xstrdup(xml_attribute(attributes, "line")));
	buf_truncate(&report->check.text, 0);
}

static void add_to_check(struct xml_report *report, const char *element, struct span text)
{
	struct buf *out = &report->check.text;

	if (text.len == 0 || out->len > TEXT_LIMIT)
		return;
	if (strcmp(element, "Original") == 0)
		buf_printf(out, "%s( %.*s )\n", report->check.type ? report->check.type : "",
			   SPAN_ARGS(text));
	else if (strcmp(element, "Expanded") == 0)
		buf_printf(out, "with expansion: %.*s\n", SPAN_ARGS(text));
	else if (strcmp(element, "Exception") == 0)
		buf_printf(out, "unexpected exception: %.*s\n", SPAN_ARGS(text));
	else
		buf_printf(out, "%.*s\n", SPAN_ARGS(text));
}

static void close_check(struct xml_report *report)
{
	buf_add(&report->check.text, buf_span(&report->context));
	failure_add(&report->failures, span_of(report->check.file), span_of(report->check.line),
		    buf_span(&report->check.text));
	buf_truncate(&report->context, 0);
	report->check.depth = 0;
}

static void copy_open_tag(struct buf *out, const char *element, const struct strvec *attributes)
{
	if (out->len >= ELEMENT_LIMIT)
		return;
	buf_printf(out, "<%s", element);
	for (size_t i = 0; i + 1 < attributes->len; i += 2)
		xml_put_attribute(out, attributes->items[i], attributes->items[i + 1]);
	buf_putc(out, '>');
}

static void copy_close_tag(struct buf *out, const char *element, struct span text)
{
	char *copy = span_dup(text);

	if (out->len < ELEMENT_LIMIT) {
		xml_put(out, copy);
		buf_printf(out, "</%s>", element);
	}
	free(copy);
}

static void on_open(void *context, const char *element, const struct strvec *attributes)
{
	struct xml_report *report = context;

	report->depth++;
	/* doctest also names each test that it leaves out. */
	if (strcmp(element, "TestCase") == 0 && !xml_attribute(attributes, "skipped"))
		start_test(report, attributes);
	if (!report->name)
		return;
	if (report->keeps_details)
		copy_open_tag(&report->element, element, attributes);
	if (is_result(element))
		report->ending = ending_of(attributes);
	else if (strcmp(element, "FatalErrorCondition") == 0 ||
		 string_equals(xml_attribute(attributes, "crash"), "true"))
		report->crashed = true;
	else if (!report->check.depth && is_failed_check(element, attributes))
		open_check(report, attributes);
}

static void add_line(struct buf *out, struct span text)
{
	if (out->len < TEXT_LIMIT)
		buf_printf(out, "%.*s\n", SPAN_ARGS(text));
}

static void on_close(void *context, const char *element, struct span text)
{
	struct xml_report *report = context;
	int depth = report->depth--;

	report->closed = depth == 1;
	if (!report->name)
		return;
	if (report->keeps_details)
		copy_close_tag(&report->element, element, text);
	if (report->check.depth)
		add_to_check(report, element, text);
	else if (strcmp(element, "Info") == 0)
		add_line(&report->context, text);
	else if (strcmp(element, "Expression") == 0 || strcmp(element, "Warning") == 0)
		buf_truncate(&report->context, 0);
	else if (strcmp(element, "StdOut") == 0 || strcmp(element, "StdErr") == 0)
		add_line(&report->printed, text);
	else if (strcmp(element, "Skip") == 0 && report->skip_reason.len == 0)
		buf_add(&report->skip_reason, text);
	else if (is_result(element))
		end_test(report);
	else if (strcmp(element, "TestCase") == 0)
		leave_test(report);
	if (report->check.depth == depth)
		close_check(report);
}

void xml_report_feed(struct xml_report *report, struct span bytes)
{
	if (!report->seen) {
		report->seen = xcalloc(report->suite->cases.len + 1, sizeof(bool));
		report->reader = (struct xml_reader){on_open, on_close, .context = report};
	}
	xml_feed(&report->reader, bytes);
}

void xml_report_finish(struct xml_report *report)
{
	if (report->in_test && report->failures.len > 0)
		emit(report, (struct event){EVENT_OUTPUT, .text = buf_span(&report->failures)});
}

void xml_report_release(struct xml_report *report)
{
	struct buf *texts[] = {&report->failures, &report->context, &report->skip_reason,
			       &report->printed,  &report->element, &report->check.text};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buf_release(texts[i]);
	xml_release(&report->reader);
	free(report->seen);
	free(report->name);
	free(report->check.type);
	free(report->check.file);
	free(report->check.line);
}
