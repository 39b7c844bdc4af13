/* The Test.xml of `ctest -T Test`. CTest itself chooses the tag and describes the machine. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "frameworks/native/xml.h"

#include <signal.h>
#include <sys/wait.h>

enum {
	FILE_LIMIT = 1 << 30
};

static void put_element(struct buf *out, const char *element, const char *text)
{
	buf_printf(out, "<%s>", element);
	xml_put(out, text);
	buf_printf(out, "</%s>\n", element);
}

static void put_measurement(struct buf *out, const char *type, const char *name, const char *value)
{
	buf_puts(out, "<NamedMeasurement");
	xml_put_attribute(out, "type", type);
	xml_put_attribute(out, "name", name);
	buf_putc(out, '>');
	put_element(out, "Value", value);
	buf_puts(out, "</NamedMeasurement>\n");
}

static void put_number(struct buf *out, const char *type, const char *name, double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%g", value);
	put_measurement(out, type, name, text);
}

struct printed_measurement {
	struct buf *out;
	char *type, *name;
};

static void on_open(void *context, const char *element, const struct strvec *attributes)
{
	struct printed_measurement *printed = context;

	string_replace(&printed->type, xstrdup(xml_attribute(attributes, "type")));
	string_replace(&printed->name, xstrdup(xml_attribute(attributes, "name")));
}

static void on_close(void *context, const char *element, struct span text)
{
	struct printed_measurement *printed = context;
	char *value = span_dup(text);

	put_measurement(printed->out, printed->type, printed->name, value);
	free(value);
}

/* Moves the measurements that the test printed in such elements out of its output. */
static void take_measurements(struct buf *out, struct buf *output, const char *element)
{
	char *opening = xasprintf("<%s ", element), *closing = xasprintf("</%s>", element);
	struct printed_measurement printed = {out};
	struct span rest = buf_span(output);
	struct buf kept = {0};
	const char *start, *end;

	while ((start = span_find(rest, opening)) &&
	       (end = span_find(span_from(rest, (size_t)(start - rest.data)), closing))) {
		struct xml_reader reader = {on_open, on_close, &printed};

		end += strlen(closing);
		xml_feed(&reader, (struct span){start, (size_t)(end - start)});
		xml_release(&reader);
		buf_append(&kept, rest.data, (size_t)(start - rest.data));
		rest = span_from(rest, (size_t)(end - rest.data));
	}
	buf_add(&kept, rest);
	buf_release(output);
	*output = kept;
	free(printed.type);
	free(printed.name);
	free(opening);
	free(closing);
}

static const char *exit_code(const struct ctest_entry *entry, enum ending ending)
{
	if (ending == ENDING_TIMED_OUT)
		return "Timeout";
	switch (WIFSIGNALED(entry->wait_status) ? WTERMSIG(entry->wait_status) : 0) {
	case 0:
		return "Failed";
	case SIGSEGV:
		return "SEGFAULT";
	case SIGILL:
		return "ILLEGAL";
	case SIGINT:
		return "INTERRUPT";
	case SIGFPE:
		return "NUMERICAL";
	case SIGABRT:
		return "Subprocess aborted";
	case SIGKILL:
		return "Subprocess killed";
	default:
		return strsignal(WTERMSIG(entry->wait_status));
	}
}

static const char *completion(const struct ctest_entry *entry, struct first_result result)
{
	if (json_is_true(ctest_property(entry, "DISABLED")))
		return "Disabled";
	if (string_starts(entry->not_run ? entry->not_run : "", "Failed test dependencies"))
		return "Fixture dependency failed";
	if (string_starts(entry->not_run ? entry->not_run : "", "Unable to find required"))
		return "Required Files Missing";
	if (entry->not_run)
		return entry->not_run;
	if (result.ending != ENDING_SKIPPED)
		return "Completed";
	return entry->program || !result.text ? "SKIP_REGULAR_EXPRESSION_MATCHED" : result.text;
}

static char *command_line(const struct ctest_entry *entry)
{
	struct buf line = {0};

	if (entry->started)
		VEC_EACH (word, &entry->argv)
			buf_printf(&line, line.len ? " \"%s\"" : "%s", *word);
	return buf_detach(&line);
}

static void put_properties(struct buf *out, const struct ctest_entry *entry)
{
	struct buf variables = {0};
	json_t *item;
	size_t i;

	json_array_foreach (ctest_property(entry, "ENVIRONMENT"), i, item)
		buf_printf(&variables, "%s%s", i ? "\n" : "", json_string_value(item));
	put_measurement(out, "text/string", "Environment", buf_string(&variables));
	json_array_foreach (ctest_property(entry, "MEASUREMENT"), i, item)
		if (json_text_at(item, "value"))
			put_measurement(out, "text/string", json_text_at(item, "measurement"),
					json_text_at(item, "value"));
	buf_release(&variables);
}

static void put_results(struct buf *out, const struct ctest_suite *suite,
			const struct ctest_entry *entry, struct first_result result, bool ran,
			const char *line)
{
	struct buf output = {0};

	ctest_output_read(suite, entry, &output);
	if (!entry->started)
		buf_puts(&output, entry->not_run ? entry->not_run : completion(entry, result));
	buf_puts(out, "<Results>\n");
	if (ran && result.ending != ENDING_PASSED) {
		put_measurement(out, "text/string", "Exit Code", exit_code(entry, result.ending));
		put_number(out, "text/string", "Exit Value", WEXITSTATUS(entry->wait_status));
	}
	take_measurements(out, &output, "DartMeasurement");
	take_measurements(out, &output, "CTestMeasurement");
	if (ran)
		put_number(out, "numeric/double", "Execution Time", result.duration);
	put_number(out, "numeric/double", "Processors", ctest_processors(entry));
	put_measurement(out, "text/string", "Completion Status", completion(entry, result));
	put_measurement(out, "text/string", "Command Line", line);
	put_properties(out, entry);
	ctest_output_shorten(&suite->options, result.ending == ENDING_PASSED, &output);
	buf_puts(out, "<Measurement>");
	put_element(out, "Value", buf_string(&output));
	buf_puts(out, "</Measurement>\n</Results>\n");
	buf_release(&output);
}

static void put_labels(struct buf *out, const json_t *labels)
{
	if (json_array_size(labels) == 0)
		return;
	buf_puts(out, "<Labels>\n");
	for (size_t i = 0; i < json_array_size(labels); i++)
		put_element(out, "Label", json_string_value(json_array_get(labels, i)));
	buf_puts(out, "</Labels>\n");
}

static void put_test(struct buf *names, struct buf *out, const struct ctest_suite *suite,
		     const struct ctest_entry *entry, struct first_result result)
{
	const char *folder = json_string_value(ctest_property(entry, "WORKING_DIRECTORY"));
	char *build_dir = path_absolute(suite->options.build_dir), *line = command_line(entry);
	const char *below = folder ? path_below(folder, build_dir) : "";
	char *path = below ? xasprintf(".%s%s", *below ? "/" : "", below) : xstrdup(folder);
	char *full_name = xasprintf("%s/%s", path, entry->name);
	bool ran = !entry->not_run && result.ending != ENDING_SKIPPED;

	put_element(names, "Test", full_name);
	buf_printf(out, "<Test Status=\"%s\">\n",
		   !ran                             ? "notrun"
		   : result.ending == ENDING_PASSED ? "passed"
						    : "failed");
	put_element(out, "Name", entry->name);
	put_element(out, "Path", path);
	put_element(out, "FullName", full_name);
	put_element(out, "FullCommandLine", line);
	put_results(out, suite, entry, result, ran, line);
	put_labels(out, ctest_property(entry, "LABELS"));
	buf_puts(out, "</Test>\n");
	free(build_dir);
	free(full_name);
	free(path);
	free(line);
}

static void put_time(struct buf *out, const char *which, time_t when)
{
	buf_printf(out, "<%sDateTime>", which);
	ctest_put_date(out, when);
	buf_printf(out, "</%sDateTime>\n<%sTestTime>%lld</%sTestTime>\n", which, which,
		   (long long)when, which);
}

static void put_testing(struct buf *out, const struct ctest_suite *suite,
			const struct first_result *results)
{
	struct buf tests = {0};

	buf_puts(out, "<Testing>\n");
	put_time(out, "Start", suite->started);
	buf_puts(out, "<TestList>\n");
	VEC_EACH (entry, &suite->entries) {
		struct first_result result = ctest_entry_result(entry, results);

		if (result.ending != ENDING_UNFINISHED)
			put_test(out, &tests, suite, entry, result);
	}
	buf_printf(out, "</TestList>\n%s", buf_string(&tests));
	put_time(out, "End", time(NULL));
	buf_printf(out, "<ElapsedMinutes>%lld</ElapsedMinutes>\n</Testing>\n</Site>\n",
		   (long long)(time(NULL) - suite->started) / 60);
	buf_release(&tests);
}

/* With -N, CTest writes its files as if no test had run. */
static int have_ctest_begin(const struct ctest_suite *suite, struct buf *tag, struct error *err)
{
	char *path = path_join(suite->options.build_dir, "Testing/TAG");
	struct strvec words = {0};
	struct buf output = {0};
	int rc;

	strvec_push_array(&words, suite->options.dashboard.items);
	strvec_push(&words, "-N");
	rc = ctest_ask(&suite->options, suite->setup, (const char *const *)words.items, &output,
		       err);
	if (rc == 0)
		rc = file_read(path, FILE_LIMIT, tag, err);
	buf_truncate(tag, strcspn(buf_string(tag), "\r\n"));
	strvec_release(&words);
	buf_release(&output);
	free(path);
	return rc;
}

int ctest_write_dashboard(const struct ctest_suite *suite, const struct first_result *results,
			  struct buf *tag, struct error *err)
{
	const char *testing = NULL;
	struct buf text = {0};
	char *path;
	int rc;

	if (have_ctest_begin(suite, tag, err) != 0)
		return error_context(err, "cannot write Test.xml");
	path = xasprintf("%s/Testing/%s/Test.xml", suite->options.build_dir, buf_string(tag));
	rc = file_read(path, FILE_LIMIT, &text, err);
	if (rc == 0 && !(testing = strstr(buf_string(&text), "<Testing>")))
		rc = error_set(err, ERR_SYSTEM, "ctest wrote no <Testing> into %s", path);
	if (rc == 0) {
		buf_truncate(&text, (size_t)(testing - text.data));
		put_testing(&text, suite, results);
		rc = file_write(path, buf_span(&text), err);
	}
	buf_release(&text);
	free(path);
	return rc;
}
