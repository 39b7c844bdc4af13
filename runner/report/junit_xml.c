#include "report/formats.h"

#include "model/junit.h"
#include "report/excerpt.h"
#include "report/reproduce.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	MESSAGE_BYTES = 1000,
	TEXT_BYTES = 16 << 10,
	OUTPUT_BYTES = 32 << 10,
	ALL_OUTPUT_BYTES = 12 << 20 /* GitLab refuses files of 30 MB */
};

/* What a testcase says; the order is that of the counting attributes. */
enum element {
	ELEMENT_FAILURE,
	ELEMENT_ERROR,
	ELEMENT_SKIPPED,
	ELEMENT_NONE
};

struct totals {
	size_t tests, by_element[ELEMENT_NONE + 1];
	double seconds;
};

struct writer {
	const struct digest *digest;
	FILE *stream;
	struct buf out;
	size_t output_bytes;
	struct strvec suite_keys;
	struct strmap suites_seen;
};

static void put_escaped(struct buf *out, const char *safe, bool in_attribute)
{
	while (*safe) {
		size_t plain = strcspn(safe, in_attribute ? "&<>\"\t\n" : "&<>");

		buf_append(out, safe, plain);
		safe += plain;
		if (*safe == '&' || *safe == '<' || *safe == '>')
			buf_puts(out, *safe == '&' ? "&amp;" : *safe == '<' ? "&lt;" : "&gt;");
		else if (*safe)
			buf_printf(out, "&#%d;", *safe);
		safe += *safe != '\0';
	}
}

static void put_text(struct buf *out, struct span raw, size_t limit, bool in_attribute)
{
	struct buf safe = {0};

	safe_text(&safe, raw, limit);
	put_escaped(out, buf_string(&safe), in_attribute);
	buf_release(&safe);
}

static void put_attribute(struct buf *out, const char *name, struct span raw, size_t limit)
{
	buf_putc(out, ' ');
	buf_puts(out, name);
	buf_puts(out, "=\"");
	put_text(out, raw, limit, true);
	buf_putc(out, '"');
}

static void put_time(struct buf *out, double seconds)
{
	int64_t milliseconds = seconds > 0 && seconds < 1e9 ? (int64_t)(seconds * 1000 + 0.5) : 0;

	buf_printf(out, " time=\"%d.%03d\"", (int)(milliseconds / 1000),
		   (int)(milliseconds % 1000));
}

static bool is_unchanged_rerun(const struct attempt *attempt)
{
	return attempt->conditions.tree == TREE_CHANGE && attempt->purpose == PURPOSE_CONFIRM &&
	       !attempt->displaced;
}

/* Readers count flakyFailure as a pass, so it is only for a failure that is excused. */
static bool is_excused_flake(const struct test *test)
{
	enum verdict verdict = test->judgement->verdict;

	EACH_ATTEMPT (attempt, test)
		if (is_unchanged_rerun(attempt) && attempt->ending == ENDING_PASSED)
			return verdict == VERDICT_FLAKY || verdict == VERDICT_UNSTABLE;
	return false;
}

static enum element element_of(const struct test *test)
{
	if (test->judgement)
		return test->judgement->verdict == VERDICT_INFRA ? ELEMENT_ERROR
		       : is_excused_flake(test)                  ? ELEMENT_NONE
								 : ELEMENT_FAILURE;
	return test->status == STATUS_PASSED    ? ELEMENT_NONE
	       : test->status == STATUS_SKIPPED ? ELEMENT_SKIPPED
						: ELEMENT_ERROR;
}

static void count_test(struct totals *totals, const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);

	totals->tests++;
	totals->by_element[element_of(test)]++;
	totals->seconds += first ? first->duration : 0;
}

static void put_totals(struct buf *out, const struct totals *totals)
{
	buf_printf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\"",
		   totals->tests, totals->by_element[ELEMENT_FAILURE],
		   totals->by_element[ELEMENT_ERROR], totals->by_element[ELEMENT_SKIPPED]);
	put_time(out, totals->seconds);
	buf_puts(out, ">\n");
}

static void put_output(struct writer *writer, const struct attempt *attempt)
{
	struct buf output = {0};

	if (attempt && writer->output_bytes < ALL_OUTPUT_BYTES)
		safe_output(&output, writer->digest->report->folder, attempt, OUTPUT_BYTES);
	if (output.len) {
		size_t start = writer->out.len;

		buf_puts(&writer->out, "      <system-out>");
		put_escaped(&writer->out, output.data, false);
		buf_puts(&writer->out, "</system-out>\n");
		writer->output_bytes += writer->out.len - start;
	}
	buf_release(&output);
}

static void open_failure(struct buf *out, const char *element, const struct cause *cause)
{
	buf_printf(out, "      <%s type=\"%s\"", element, cause_kind_names[cause->kind]);
	put_attribute(out, "message", first_line(cause->message), MESSAGE_BYTES);
	buf_putc(out, '>');
}

static void put_retry(struct buf *out, const char *element, const struct cause *cause)
{
	open_failure(out, element, cause);
	buf_puts(out, "<stackTrace>");
	put_text(out, span_of(cause->message), MESSAGE_BYTES, false);
	buf_printf(out, "</stackTrace></%s>\n", element);
}

static void put_verdict(struct writer *writer, const char *element, struct member member)
{
	const struct judgement *judgement = member.test->judgement;
	struct commands commands =
		reproduce_commands(digest_run(writer->digest, member), member.test);
	struct buf text = {0};

	failure_excerpt(&text, member.test);
	buf_printf(&text, "\nVerdict: %s", verdict_names[judgement->verdict]);
	if (judgement->evidence)
		buf_printf(&text, " (%s)", judgement->evidence);
	VEC_EACH (polluter, &judgement->polluted_by)
		buf_printf(&text, "\nPolluted by: %s", *polluter);
	VEC_EACH (clue, &judgement->clues)
		buf_printf(&text, "\nClue: %s", *clue);
	if (commands_best(&commands))
		buf_printf(&text, "\nReproduce: %s", commands_best(&commands));
	open_failure(&writer->out, element, judgement->cause);
	put_text(&writer->out, buf_span(&text), TEXT_BYTES, false);
	buf_printf(&writer->out, "</%s>\n", element);
	buf_release(&text);
	commands_release(&commands);
}

static void put_failed(struct writer *writer, struct member member)
{
	static const char *const retries[] = {[ELEMENT_FAILURE] = "rerunFailure",
					      [ELEMENT_ERROR] = "rerunError",
					      [ELEMENT_NONE] = "flakyFailure"};
	const struct test *test = member.test;
	enum element element = element_of(test);

	if (element == ELEMENT_NONE)
		put_retry(&writer->out, retries[element], test->judgement->cause);
	else
		put_verdict(writer, element == ELEMENT_ERROR ? "error" : "failure", member);
	EACH_ATTEMPT (attempt, test)
		if (is_unchanged_rerun(attempt) && ending_is_failure(attempt->ending))
			put_retry(&writer->out, retries[element], attempt->cause);
	put_output(writer, test->judgement->source);
}

static void put_reason(struct buf *out, const char *element, const char *reason)
{
	buf_printf(out, "      <%s", element);
	put_attribute(out, "message", first_line(reason), MESSAGE_BYTES);
	buf_putc(out, '>');
	put_text(out, span_of(reason), TEXT_BYTES, false);
	buf_printf(out, "</%s>\n", element);
}

/* `classname` is already escaped. Readers collapse cases that share it and their name. */
static void put_case(struct writer *writer, struct member member, const char *classname)
{
	const struct test *test = member.test;
	const struct attempt *first = test_first_attempt(test);
	struct buf *out = &writer->out;

	buf_puts(out, "    <testcase classname=\"");
	buf_puts(out, classname);
	if (test->occurrence > 0)
		buf_printf(out, " (repeat %d)", test->occurrence);
	buf_putc(out, '"');
	put_attribute(out, "name", span_of(test->name), SIZE_MAX);
	if (test->file)
		put_attribute(out, "file", span_of(test->file), MESSAGE_BYTES);
	put_time(out, first ? first->duration : 0);
	buf_puts(out, test->status == STATUS_PASSED ? "/>\n" : ">\n");
	if (test->status == STATUS_PASSED)
		return;
	if (test->judgement)
		put_failed(writer, member);
	else if (test->status == STATUS_SKIPPED)
		put_reason(out, "skipped", first ? first->note : NULL);
	else
		put_reason(out, "error", "not run: the run ended before this test had a result");
	buf_puts(out, "    </testcase>\n");
}

static void open_suite(struct buf *out, const char *name, const struct totals *totals)
{
	buf_puts(out, "  <testsuite");
	put_attribute(out, "name", span_of(name), SIZE_MAX);
	put_totals(out, totals);
	buf_puts(out, "    <properties><property name=\"" JUNIT_OWN_PROPERTY
		      "\" value=\"" CULPRIT_VERSION "\"/></properties>\n");
}

/* Shards of one suite share a class; the same suite on another platform or run again does not. */
static char *escaped_classname(struct writer *writer, int position, const struct suite *suite)
{
	const struct run *run = writer->digest->report->results->runs.items[position];
	const char *platform = writer->digest->platforms.items[position];
	struct buf name = {0}, escaped = {0};

	buf_puts(&name, suite->name);
	if (*platform)
		buf_printf(&name, " [%s]", platform);
	strvec_pushf(&writer->suite_keys, "%d %s", run->facts.shard, name.data);
	if (strmap_get(&writer->suites_seen, *VEC_LAST(&writer->suite_keys)) >= 0)
		buf_printf(&name, " (run %d)", position + 1);
	strmap_set(&writer->suites_seen, *VEC_LAST(&writer->suite_keys), 0);
	put_text(&escaped, buf_span(&name), SIZE_MAX, true);
	buf_release(&name);
	return buf_detach(&escaped);
}

/* A suite's tests need not be next to each other: entries for deaths are added late. */
static void put_run(struct writer *writer, int position)
{
	const struct run *run = writer->digest->report->results->runs.items[position];
	struct intvec *by_suite = xcalloc(run->suites.len + 1, sizeof(*by_suite));

	VEC_EACH (test, &run->tests)
		VEC_PUSH(&by_suite[(*test)->suite], (*test)->id);
	for (size_t i = 0; i < run->suites.len; i++) {
		char *classname = escaped_classname(writer, position, &run->suites.items[i]);
		struct totals totals = {0};

		VEC_EACH (id, &by_suite[i])
			count_test(&totals, run->tests.items[*id]);
		open_suite(&writer->out, run->suites.items[i].name, &totals);
		VEC_EACH (id, &by_suite[i]) {
			put_case(writer, (struct member){position, run->tests.items[*id]},
				 classname);
			stream_spill(writer->stream, &writer->out);
		}
		buf_puts(&writer->out, "  </testsuite>\n");
		VEC_RELEASE(&by_suite[i]);
		free(classname);
	}
	free(by_suite);
}

/* A missing shard or a lost test fails no test, and the file would look green without this case. */
static void put_distrust(struct buf *out, const struct outcome *outcome)
{
	struct buf reasons = {0};

	buf_puts(&reasons, outcome->lost ? "tests were lost: " : "the run cannot be trusted: ");
	strvec_join(outcome->lost ? &outcome->losses : &outcome->distrust, "\n", &reasons);
	open_suite(out, "culprit", &(struct totals){.tests = 1, .by_element[ELEMENT_ERROR] = 1});
	buf_puts(out, "    <testcase classname=\"culprit\" name=\"the run can be trusted\" "
		      "time=\"0.000\">\n");
	put_reason(out, "error", reasons.data);
	buf_puts(out, "    </testcase>\n  </testsuite>\n");
	buf_release(&reasons);
}

void junit_write(const struct digest *digest, FILE *stream)
{
	const struct report *report = digest->report;
	struct writer writer = {.digest = digest, .stream = stream};
	struct totals totals = {0};
	bool hidden_distrust;

	VEC_EACH (run, &report->results->runs)
		VEC_EACH (test, &(*run)->tests)
			count_test(&totals, *test);
	hidden_distrust = report->outcome->lost || (report_standing(report) == STANDING_UNTRUSTED &&
						    !totals.by_element[ELEMENT_ERROR]);
	totals.tests += hidden_distrust;
	totals.by_element[ELEMENT_ERROR] += hidden_distrust;
	buf_puts(&writer.out,
		 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"culprit\"");
	put_totals(&writer.out, &totals);
	for (size_t i = 0; i < report->results->runs.len; i++)
		put_run(&writer, (int)i);
	if (hidden_distrust)
		put_distrust(&writer.out, report->outcome);
	buf_puts(&writer.out, "</testsuites>\n");
	stream_finish(stream, &writer.out);
	strmap_release(&writer.suites_seen);
	strvec_release(&writer.suite_keys);
}
