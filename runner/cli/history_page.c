/* culprit history page. web/history.js describes the data. */
#include "cli/history_common.h"

#include "base/files.h"
#include "report/json_fields.h"
#include "report/page.h"

#define DEFAULT_PAGE "history.html"

/* Most tests share their row of outcomes, and many their cause, so each is written once. */
struct string_table {
	struct strvec strings;
	struct strmap positions;
};

struct page_writer {
	struct buf json;
	size_t series;
};

static int string_table_add(struct string_table *table, const struct buf *text)
{
	int position = strmap_get(&table->positions, buf_string(text));

	if (position < 0) {
		position = (int)table->strings.len;
		strvec_push(&table->strings, buf_string(text));
		strmap_set(&table->positions, table->strings.items[position], position);
	}
	return position;
}

static void put_separator(struct buf *json)
{
	if (json->data[json->len - 1] != '[')
		buf_putc(json, ',');
}

static void put_commits(struct buf *json, const struct timeline *timeline)
{
	field_raw(json, "commits", "[");
	VEC_EACH (commit, timeline) {
		item_open(json);
		field_text(json, "id", recorded_commit_id(commit));
		field_int(json, "time", commit->runs.items[0].recorded_at);
		field_number(json, "seconds", recorded_commit_seconds(commit));
		buf_putc(json, '}');
	}
	buf_putc(json, ']');
}

static void put_test(struct buf *json, struct survey *survey, struct string_table *table)
{
	const struct stored_test *test = &survey->test;
	struct flakiness flakiness = flakiness_of(survey->showings, survey->timeline.len);
	struct buf letters = {0}, message = {0};
	int cause = 0;

	for (size_t i = 0; i < survey->timeline.len; i++) {
		buf_putc(&letters, survey->showings[i].letter);
		cause = survey->showings[i].cause ? survey->showings[i].cause : cause;
	}
	if (cause)
		survey_describe_cause(survey, cause, &message);
	put_separator(json);
	buf_putc(json, '[');
	put_json_text(json, test->name);
	buf_printf(json, ",%d", string_table_add(table, &letters));
	buf_printf(json, ",%d,%d,%d,%.3g,%d,\"", string_table_add(table, &message),
		   flakiness.failures, flakiness.attempts, test->duration, test->gpu_memory_mib);
	for (size_t i = 0; i < test->trend_len; i++) {
		buf_putc(json, "0123456789abcdef"[test->trend[i] / 16]);
		buf_putc(json, "0123456789abcdef"[test->trend[i] % 16]);
	}
	buf_puts(json, "\"]");
	buf_release(&letters);
	buf_release(&message);
}

static void put_series(void *state, struct survey *survey)
{
	struct page_writer *writer = state;
	struct buf *json = &writer->json, title = {0};
	struct string_table table = {0};

	series_describe(survey->series, &title);
	buf_puts(json, writer->series++ ? ",{" : "{");
	field_text(json, "title", title.data);
	put_commits(json, &survey->timeline);
	buf_puts(json, ",\"tests\":[");
	while (survey_next_test(survey))
		put_test(json, survey, &table);
	buf_puts(json, "],\"strings\":[");
	VEC_EACH (text, &table.strings) {
		put_separator(json);
		put_json_text(json, *text);
	}
	buf_puts(json, "]}");
	strmap_release(&table.positions);
	strvec_release(&table.strings);
	buf_release(&title);
}

static int write_page(const char *path, const struct buf *json, struct error *err)
{
	char *folder = path_parent(path);
	struct new_file file;
	int rc = dir_create(folder, err);

	free(folder);
	if (rc != 0 || new_file_open(&file, path, err) != 0)
		return -1;
	page_begin(file.stream, "history", "Trunk history");
	page_data(file.stream, buf_span(json));
	page_end(file.stream, "history");
	return new_file_commit(&file, err);
}

static int page_main(const void *given, const struct operands *operands, struct error *err)
{
	const struct history_options *options = given;
	const char *out = options->out ? options->out : DEFAULT_PAGE;
	char *path = dir_exists(out) ? path_join(out, DEFAULT_PAGE) : xstrdup(out);
	struct history_context context;
	struct page_writer writer = {0};
	int rc = history_context_load(&context, options, err);

	buf_printf(&writer.json, "{\"shortest\":%g,\"step\":%.9g,\"series\":[", trend_seconds(0),
		   trend_seconds(1) / trend_seconds(0));
	if (rc == 0)
		rc = history_check_operands(operands, NULL, err);
	if (rc == 0)
		rc = history_context_survey(&context, NULL, (size_t)context.config.history_window,
					    put_series, &writer, err);
	buf_puts(&writer.json, "]}");
	if (rc == 0)
		rc = write_page(path, &writer.json, err);
	if (rc == 0)
		printf("Wrote %s\n", path);
	buf_release(&writer.json);
	history_context_close(&context);
	free(path);
	return rc;
}

const struct cli_command history_page_command = {
	.name = "page",
	.summary = "write the trunk view as a web page",
	.usage = "[OPTIONS]",
	.description =
		"Writes one HTML file that needs no network: tests by commits, the flakiest tests\n"
		"with their rates, and duration trends.",
	.examples = "culprit history page\n"
		    "culprit history page --out public/index.html --commits 200",
	.options =
		(const struct cli_option[]){
			HISTORY_OPTION(out, TEXT, "FILE", "default: " DEFAULT_PAGE),
			HISTORY_SURVEY_OPTIONS,
			{0},
		},
	.options_size = sizeof(struct history_options),
	.main = page_main,
};
