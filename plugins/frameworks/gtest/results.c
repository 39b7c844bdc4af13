/* Reads the XML of each process, and writes the one result file that the command asked for. */
#include "frameworks/gtest/gtest.h"

#include "base/files.h"
#include "base/shape.h"
#include "frameworks/native/xml.h"

int gtest_next_case(const struct gtest_suite *suite, const char *name, bool *seen)
{
	int index = strmap_get(&suite->by_name, name);

	while (index >= 0 && seen[index])
		index = suite->cases.items[index].next_twin;
	if (index >= 0)
		seen[index] = true;
	return index;
}

struct results_reader {
	struct gtest_suite *suite;
	enum ending *endings;
	bool *seen;
	bool keep_details;
	int current;
};

static void on_open(void *context, const char *element, const struct strvec *attributes)
{
	const char *name = xml_attribute(attributes, "name");
	const char *classname = xml_attribute(attributes, "classname");
	const char *value = xml_attribute(attributes, "value");
	struct results_reader *reader = context;
	int index = reader->current;

	if (strcmp(element, "testcase") == 0 && name && classname) {
		char *full = xasprintf("%s.%s", classname, name);

		reader->current = index = gtest_next_case(reader->suite, full, reader->seen);
		if (index >= 0 && reader->keep_details)
			strvec_release(&reader->suite->cases.items[index].details->properties);
		free(full);
	}
	if (index < 0)
		return;
	if (strcmp(element, "failure") == 0)
		reader->endings[index] = ENDING_FAILED;
	else if (reader->endings[index] != ENDING_FAILED &&
		 string_equals(xml_attribute(attributes, "result"), "skipped"))
		reader->endings[index] = ENDING_SKIPPED;
	else if (strcmp(element, "property") == 0 && name && value && reader->keep_details)
		strvec_push_each(&reader->suite->cases.items[index].details->properties, name,
				 value);
}

static void on_close(void *context, const char *element, struct span text)
{
	if (strcmp(element, "testcase") == 0)
		((struct results_reader *)context)->current = -1;
}

void gtest_read_results(struct gtest_suite *suite, const char *folder, enum ending *endings,
			bool keep_details)
{
	struct strvec files = {0};

	dir_list(folder, &files);
	VEC_EACH (file, &files) {
		struct results_reader reader = {suite, endings,
						xcalloc(suite->cases.len + 1, sizeof(bool)),
						keep_details, -1};
		char *path = path_join(folder, *file);

		xml_read_file(&(struct xml_reader){on_open, on_close, .context = &reader}, path);
		free(reader.seen);
		free(path);
	}
	strvec_release(&files);
}

/* One case of the result file. */
struct row {
	const struct gtest_case *item;
	char *suite_name;
	const char *failure, *skip; /* NULL unless it ended that way */
	double seconds;
};

struct rows {
	struct row *items;
	size_t len, cap;
};

static struct row row_of(const struct gtest_case *item, const struct first_result *result)
{
	struct row row = {item, xstrndup(item->name, (size_t)item->suite_len),
			  .seconds = result->duration};
	const char *text = result->text ? result->text : "";

	if (result->ending == ENDING_FAILED && item->details->failures)
		row.failure = item->details->failures;
	else if (ending_is_failure(result->ending))
		row.failure = text;
	else if (result->ending != ENDING_PASSED && !item->disabled)
		row.skip = result->ending == ENDING_SKIPPED ? text : "not run";
	return row;
}

static void put_totals(struct buf *out, const struct row *rows, size_t count, bool json)
{
	size_t failures = 0, disabled = 0, skipped = 0;
	double seconds = 0;

	for (size_t i = 0; i < count; i++) {
		failures += rows[i].failure != NULL;
		skipped += rows[i].skip != NULL;
		disabled += rows[i].item->disabled;
		seconds += rows[i].seconds;
	}
	buf_printf(out,
		   json ? "\"tests\":%zu,\"failures\":%zu,\"disabled\":%zu,\"skipped\":%zu,"
			  "\"errors\":0,\"time\":\"%.3fs\""
			: " tests=\"%zu\" failures=\"%zu\" disabled=\"%zu\" skipped=\"%zu\""
			  " errors=\"0\" time=\"%.3f\"",
		   count, failures, disabled, skipped, seconds);
}

static void put_xml_case(struct buf *out, const struct row *row)
{
	const struct strvec *attributes = &row->item->details->attributes;
	const struct strvec *properties = &row->item->details->properties;

	buf_puts(out, "    <testcase");
	for (size_t i = 0; i + 1 < attributes->len; i += 2)
		xml_put_attribute(out, attributes->items[i], attributes->items[i + 1]);
	if (row->item->disabled)
		buf_puts(out, " status=\"notrun\" result=\"suppressed\"");
	else
		buf_printf(out, " status=\"run\" result=\"%s\"",
			   row->skip ? "skipped" : "completed");
	buf_printf(out, " time=\"%.3f\"", row->seconds);
	xml_put_attribute(out, "classname", row->suite_name);
	buf_putc(out, '>');
	xml_put_message(out, "failure", row->failure);
	xml_put_message(out, "skipped", row->skip);
	for (size_t i = 0; i + 1 < properties->len; i += 2) {
		buf_puts(out, i == 0 ? "<properties><property" : "<property");
		xml_put_attribute(out, "name", properties->items[i]);
		xml_put_attribute(out, "value", properties->items[i + 1]);
		buf_puts(out, i + 2 == properties->len ? "/></properties>" : "/>");
	}
	buf_puts(out, "</testcase>\n");
}

static void put_json_member(struct buf *out, const char *key, const char *value)
{
	int number;

	if (out->data[out->len - 1] != '{')
		buf_putc(out, ',');
	json_put_string(out, span_of(key));
	buf_putc(out, ':');
	if (strcmp(key, "line") == 0 && string_to_int(value, &number))
		buf_put_int(out, number);
	else
		json_put_string(out, span_of(value));
}

static void put_json_pairs(struct buf *out, const struct strvec *pairs)
{
	for (size_t i = 0; i + 1 < pairs->len; i += 2)
		put_json_member(out, pairs->items[i], pairs->items[i + 1]);
}

static void put_json_case(struct buf *out, const struct row *row)
{
	bool disabled = row->item->disabled;

	buf_puts(out, "\n{");
	put_json_pairs(out, &row->item->details->attributes);
	put_json_member(out, "status", disabled ? "NOTRUN" : "RUN");
	put_json_member(out, "result",
			disabled    ? "SUPPRESSED"
			: row->skip ? "SKIPPED"
				    : "COMPLETED");
	buf_printf(out, ",\"time\":\"%.3fs\"", row->seconds);
	put_json_member(out, "classname", row->suite_name);
	put_json_pairs(out, &row->item->details->properties);
	if (row->failure) {
		buf_puts(out, ",\"failures\":[{");
		put_json_member(out, "failure", row->failure);
		buf_puts(out, ",\"type\":\"\"}]");
	}
	buf_putc(out, '}');
}

static void put_xml_suite(struct buf *out, const struct row *rows, size_t count)
{
	buf_puts(out, "  <testsuite");
	xml_put_attribute(out, "name", rows->suite_name);
	put_totals(out, rows, count, false);
	buf_puts(out, ">\n");
	for (size_t i = 0; i < count; i++)
		put_xml_case(out, &rows[i]);
	buf_puts(out, "  </testsuite>\n");
}

static void put_json_suite(struct buf *out, const struct row *rows, size_t count)
{
	buf_puts(out, out->data[out->len - 1] == '[' ? "\n{" : ",\n{");
	put_totals(out, rows, count, true);
	put_json_member(out, "name", rows->suite_name);
	buf_puts(out, ",\"testsuite\":[");
	for (size_t i = 0; i < count; i++) {
		buf_puts(out, i > 0 ? "," : "");
		put_json_case(out, &rows[i]);
	}
	buf_puts(out, "]}");
}

static void put_document(struct buf *out, const struct rows *rows, bool json)
{
	buf_puts(out, json ? "{" : "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites");
	put_totals(out, rows->items, rows->len, json);
	buf_puts(out, json ? ",\"name\":\"AllTests\",\"testsuites\":[" : " name=\"AllTests\">\n");
	for (size_t first = 0, end = 0; first < rows->len; first = end) {
		while (end < rows->len &&
		       strcmp(rows->items[end].suite_name, rows->items[first].suite_name) == 0)
			end++;
		(json ? put_json_suite : put_xml_suite)(out, rows->items + first, end - first);
	}
	buf_puts(out, json ? "]}\n" : "</testsuites>\n");
}

static char *result_path(const struct gtest_suite *suite, const char *output, const char *format)
{
	const char *colon = strchr(output, ':');
	const char *cwd = suite->setup->command->cwd;
	char *folder, *path;

	if (!colon)
		return xasprintf("%s/test_detail.%s", cwd, format);
	folder = path_join(cwd, colon + 1);
	if (!string_ends(colon, "/"))
		return folder;
	/* In a folder, GoogleTest takes the program's name and never replaces a file. */
	path = xasprintf("%s/%s.%s", folder, suite->program, format);
	for (int number = 1; file_exists(path); number++)
		string_replace(&path,
			       xasprintf("%s/%s_%d.%s", folder, suite->program, number, format));
	free(folder);
	return path;
}

static void add_all_rows(const struct gtest_suite *suite, const struct first_result *results,
			 struct rows *rows)
{
	const struct first_result failed = {.ending = ENDING_FAILED};

	for (size_t i = 0; i < suite->listed.len; i++)
		VEC_PUSH(rows, row_of(&suite->cases.items[suite->listed.items[i]], &results[i]));
	VEC_EACH (entry, &suite->entries)
		VEC_PUSH(rows, row_of(entry, &failed));
}

int gtest_write_results(const struct gtest_suite *suite, const char *output, int only,
			const struct first_result *results, struct error *err)
{
	bool json = output && string_starts(output, "json");
	struct rows rows = {0};
	struct buf text = {0};
	char *path;
	int rc;

	if (!output)
		return 0;
	if (only >= 0)
		VEC_PUSH(&rows, row_of(&suite->cases.items[suite->listed.items[only]], results));
	else
		add_all_rows(suite, results, &rows);
	put_document(&text, &rows, json);
	path = result_path(suite, output, json ? "json" : "xml");
	rc = result_file_write(path, buf_span(&text), err);
	VEC_EACH (row, &rows)
		free(row->suite_name);
	VEC_RELEASE(&rows);
	buf_release(&text);
	free(path);
	return rc;
}
