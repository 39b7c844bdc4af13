/* The data of report.html. web/report-data.js describes it. */
#include "report/formats.h"

#include "report/gist.h"
#include "report/json.h"
#include "report/json_fields.h"
#include "report/links.h"
#include "report/page.h"
#include "report/place.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	FAILURE_OUTPUT_BYTES = 48 << 10,
	OTHER_OUTPUT_BYTES = 4 << 10,
	ALL_OUTPUT_BYTES = 12 << 20,
	MOST_OTHER_OUTPUTS = 2000,
	FLUSH_BYTES = 1 << 16
};

struct writer {
	const struct digest *digest;
	FILE *stream;
	struct buf out;
	size_t *first_rows; /* by run */
	size_t output_bytes;
	bool any_detail;
};

/* Only between items, as the JSON helpers look back for commas. */
static void flush_some(struct writer *writer)
{
	if (writer->out.len >= FLUSH_BYTES) {
		page_data(writer->stream, buf_span(&writer->out));
		buf_truncate(&writer->out, 0);
	}
}

static void put_words(struct buf *out, const struct report *report)
{
	field_word(out, "answer", report_answer(report));
	field_raw(out, "words", "{");
	for (int kind = 0; cause_kind_names[kind]; kind++)
		field_word(out, cause_kind_names[kind], kind_title(kind));
	for (int verdict = 0; verdict_names[verdict]; verdict++)
		field_word(out, verdict_names[verdict], verdict_words(verdict));
	buf_putc(out, '}');
}

/* A million tests must stay small, so one that is like most others is only this array. */
static void put_row(struct buf *out, struct member member)
{
	const struct test *test = member.test;
	const struct attempt *first = test_first_attempt(test);
	double seconds =
		first && first->duration > 0 && first->duration < 1e9 ? first->duration : 0;
	const int64_t numbers[] = {member.run, test->suite, test->status, (int64_t)(seconds * 1e6),
				   first && first->log_length ? first->log : 0};

	buf_putc(out, '[');
	put_json_text(out, test->name);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		buf_putc(out, ',');
		buf_put_int(out, numbers[i]);
	}
	buf_putc(out, ']');
}

static void put_rows(struct writer *writer)
{
	const struct results *results = writer->digest->report->results;
	size_t rows = 0;

	field_raw(&writer->out, "rows", "[");
	for (int run = 0; (size_t)run < results->runs.len; run++) {
		writer->first_rows[run] = rows;
		VEC_EACH (test, &results->runs.items[run]->tests) {
			flush_some(writer);
			buf_puts(&writer->out, rows++ ? ",\n" : "");
			put_row(&writer->out, (struct member){run, *test});
		}
	}
	buf_putc(&writer->out, ']');
}

static bool are_alike(const struct attempt *a, const struct attempt *b)
{
	return a->conditions.tree == b->conditions.tree && a->purpose == b->purpose &&
	       a->ending == b->ending &&
	       a->conditions.method.switches == b->conditions.method.switches &&
	       a->conditions.method.tool == b->conditions.method.tool &&
	       a->displaced == b->displaced && a->conditions.after.len == b->conditions.after.len &&
	       (a->cause == b->cause || cause_same_root(a->cause, b->cause));
}

struct kind_of_attempt {
	const struct attempt *example;
	int count;
};

static void put_attempt(struct writer *writer, struct member member, struct kind_of_attempt kind)
{
	const struct judgement *judgement = member.test->judgement;
	struct buf *out = &writer->out, text = {0};

	item_open(out);
	json_put_attempt(out, digest_run(writer->digest, member), kind.example);
	field_int(out, "count", kind.count);
	field_word(out, "title", attempt_title(kind.example));
	method_describe(&text, kind.example->conditions.method);
	field_word(out, "method", text.data);
	field_bool(out, "source", judgement && judgement->source == kind.example);
	buf_truncate(&text, 0);
	if (writer->output_bytes < ALL_OUTPUT_BYTES) {
		safe_output(&text, writer->digest->report->folder, kind.example,
			    judgement ? FAILURE_OUTPUT_BYTES : OTHER_OUTPUT_BYTES);
		writer->output_bytes += text.len;
		field_word(out, "output", buf_string(&text));
	}
	buf_putc(out, '}');
	buf_release(&text);
}

/* Eighty reruns that went one of two ways are shown as two, with their counts. */
static void put_attempts(struct writer *writer, struct member member)
{
	enum {
		MOST_KINDS = 40
	};
	struct kind_of_attempt kinds[MOST_KINDS];
	size_t count = 0;

	EACH_ATTEMPT (attempt, member.test) {
		size_t i = 0;

		while (i < count && !are_alike(kinds[i].example, attempt))
			i++;
		if (i == MOST_KINDS)
			continue;
		if (i == count)
			kinds[count++] = (struct kind_of_attempt){attempt, 0};
		if (member.test->judgement && attempt == member.test->judgement->source)
			kinds[i].example = attempt;
		kinds[i].count++;
	}
	field_raw(&writer->out, "attempts", "[");
	for (size_t i = 0; i < count; i++)
		put_attempt(writer, member, kinds[i]);
	buf_putc(&writer->out, ']');
}

static void put_detail(struct writer *writer, struct member member)
{
	const struct judgement *judgement = member.test->judgement;
	struct buf *out = &writer->out;

	flush_some(writer);
	buf_puts(out, writer->any_detail ? ",\n{" : "{");
	writer->any_detail = true;
	field_int(out, "row", (int64_t)writer->first_rows[member.run] + member.test->id);
	json_put_test(out, writer->digest, member);
	if (judgement) {
		struct place place = place_of_failure(member.test);
		struct stretch stretch = stretch_of_failure(member.test);
		char *url = source_link(writer->digest->report, digest_run(writer->digest, member),
					place.file, place.line);
		struct buf gist = {0};

		cause_gist(&gist, judgement->cause);
		field_word(out, "gist", buf_string(&gist));
		field_word(out, "url", url);
		field_raw(out, "stretch", "");
		buf_printf(out, "[%zu,%zu]", stretch.start, stretch.end);
		buf_release(&gist);
		free(url);
	}
	put_attempts(writer, member);
	buf_putc(out, '}');
}

/* The leads come first, so that each cause has its logs before the room for them is spent. */
static void put_details(struct writer *writer)
{
	const struct digest *digest = writer->digest;
	const struct results *results = digest->report->results;
	size_t others[STATUS_SKIPPED + 1] = {0};

	field_raw(&writer->out, "details", "[");
	VEC_EACH (problem, &digest->problems)
		put_detail(writer, problem->shown);
	VEC_EACH (problem, &digest->problems)
		VEC_EACH (member, &problem->members)
			if (member->test != problem->shown.test)
				put_detail(writer, *member);
	for (int run = 0; (size_t)run < results->runs.len; run++) {
		VEC_EACH (test, &results->runs.items[run]->tests) {
			const struct attempt *first = (*test)->attempts;

			if (!(*test)->judgement && first &&
			    (first->next || ((first->note || first->log_length) &&
					     others[(*test)->status]++ < MOST_OTHER_OUTPUTS)))
				put_detail(writer, (struct member){run, *test});
		}
	}
	buf_putc(&writer->out, ']');
}

static void put_time_spent(struct buf *out, const struct results *results)
{
	double here[PURPOSE_DIAGNOSE + 1] = {0}, trunk = 0;

	VEC_EACH (run, &results->runs)
		VEC_EACH (test, &(*run)->tests)
			EACH_ATTEMPT (attempt, *test)
				*(attempt->conditions.tree == TREE_TRUNK
					  ? &trunk
					  : &here[attempt->purpose]) += attempt->duration;
	field_raw(out, "spent", "{");
	field_number(out, "first", here[PURPOSE_FIRST]);
	field_number(out, "reruns",
		     here[PURPOSE_CONFIRM] + here[PURPOSE_REPLAY] + here[PURPOSE_COLD_CACHE] +
			     here[PURPOSE_CLEAN]);
	field_number(out, "diagnosis", here[PURPOSE_DIAGNOSE]);
	field_number(out, "trunk", trunk);
	buf_putc(out, '}');
}

void html_write(const struct digest *digest, FILE *stream)
{
	const struct report *report = digest->report;
	struct writer writer = {.digest = digest,
				.stream = stream,
				.first_rows =
					xcalloc(report->results->runs.len + 1, sizeof(size_t))};
	struct buf title = {0};

	buf_printf(&title, "%s: ", report_answer(report));
	report_headline(report, &title);
	page_begin(stream, "report", title.data);
	buf_putc(&writer.out, '{');
	json_put_overview(&writer.out, digest);
	put_words(&writer.out, report);
	put_time_spent(&writer.out, report->results);
	put_rows(&writer);
	put_details(&writer);
	buf_putc(&writer.out, '}');
	page_data(stream, buf_span(&writer.out));
	page_end(stream, "report");
	buf_release(&writer.out);
	buf_release(&title);
	free(writer.first_rows);
}
