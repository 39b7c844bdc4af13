/* The files of the user's reporters, written once from the results of every process. */
#include "frameworks/xml_suite/xml_suite.h"

#include "base/files.h"

struct totals {
	int passed, failed, skipped;
	double seconds;
};

int xml_suite_ask_for_file(struct xml_suite *suite, const char *format, const char *path,
			   struct error *err)
{
	bool for_people = strcasecmp(format, "console") == 0 || strcasecmp(format, "compact") == 0;

	if (path && (*path == '%' || !*path || strcmp(path, "-") == 0))
		path = NULL;
	if (!for_people && strcasecmp(format, "junit") != 0 && strcasecmp(format, "xml") != 0)
		return error_set(
			err, ERR_USAGE,
			"cannot honour the reporter %s: culprit writes junit, xml and console",
			format);
	if (!for_people && !path)
		return error_set(err, ERR_USAGE,
				 "cannot honour the reporter %s on standard output: give it a file",
				 format);
	if (path)
		VEC_PUSH(&suite->result_files,
			 (struct xml_result_file){xstrdup(format),
						  path_join(suite->setup->command->cwd, path)});
	return 0;
}

static const char *text_of(const struct xml_case *item, const struct first_result *result)
{
	if (result->ending == ENDING_FAILED && item->failures)
		return item->failures;
	if (result->text)
		return result->text;
	return result->ending == ENDING_UNFINISHED ? "not run" : ending_names[result->ending];
}

static struct totals count(const struct xml_suite *suite, const struct first_result *results)
{
	struct totals totals = {0};

	for (size_t i = 0; i < suite->cases.len; i++) {
		totals.passed += results[i].ending == ENDING_PASSED;
		totals.failed += ending_is_failure(results[i].ending);
		totals.seconds += results[i].duration;
	}
	totals.skipped = (int)suite->cases.len - totals.passed - totals.failed;
	return totals;
}

static const char *program_name(const struct xml_suite *suite)
{
	return path_name(suite->argv.items[xml_suite_program_at(suite->setup->command)]);
}

static void put_junit(struct buf *out, const struct xml_suite *suite,
		      const struct first_result *results)
{
	struct totals totals = count(suite, results);
	const char *program = program_name(suite);

	buf_puts(out, "<testsuites>\n  <testsuite");
	xml_put_attribute(out, "name", program);
	buf_printf(out,
		   " errors=\"0\" failures=\"%d\" skipped=\"%d\" tests=\"%zu\" time=\"%.3f\">\n",
		   totals.failed, totals.skipped, suite->cases.len, totals.seconds);
	for (size_t i = 0; i < suite->cases.len; i++) {
		const struct xml_case *item = &suite->cases.items[i];
		char *class = xasprintf("%s.%s", program, item->group ? item->group : "global");

		buf_puts(out, "    <testcase");
		xml_put_attribute(out, "classname",
				  suite->dialect == DIALECT_DOCTEST ? item->file : class);
		xml_put_attribute(out, "name", item->name);
		buf_printf(out, " time=\"%.3f\" status=\"run\">", results[i].duration);
		if (results[i].ending != ENDING_PASSED)
			xml_put_message(
				out, ending_is_failure(results[i].ending) ? "failure" : "skipped",
				text_of(item, &results[i]));
		buf_puts(out, "</testcase>\n");
		free(class);
	}
	buf_puts(out, "  </testsuite>\n</testsuites>\n");
}

/* For a test whose own element is missing, or says less than the fence or the runner saw. */
static void put_own_case(struct buf *out, const struct xml_suite *suite,
			 const struct xml_case *item, const struct first_result *result)
{
	bool doctest = suite->dialect == DIALECT_DOCTEST,
	     failed = ending_is_failure(result->ending);

	buf_puts(out, "<TestCase");
	xml_put_attribute(out, "name", item->name);
	xml_put_attribute(out, "filename", item->file);
	buf_printf(out, " line=\"%d\"%s>", item->line,
		   doctest && !failed ? " skipped=\"true\"" : "");
	if (failed) {
		buf_puts(out, doctest ? "<Exception crash=\"true\">" : "<FatalErrorCondition>");
		xml_put(out, text_of(item, result));
		buf_puts(out, doctest ? "</Exception><OverallResultsAsserts successes=\"0\" "
					"failures=\"0\" test_case_success=\"false\"/>"
				      : "</FatalErrorCondition><OverallResult success=\"false\"/>");
	} else if (!doctest) {
		buf_puts(out, "<OverallResult success=\"true\" skips=\"1\"/>");
	}
	buf_puts(out, "</TestCase>");
}

static void put_native_xml(struct buf *out, const struct xml_suite *suite,
			   const struct first_result *results)
{
	static const struct form {
		const char *root, *name, *open, *close, *totals;
	} forms[] = {
		[DIALECT_CATCH2_V2] = {"Catch", "name", "<Group>", "</Group>",
				       "OverallResultsCases"},
		[DIALECT_CATCH2_V3] = {"Catch2TestRun", "name", "", "", "OverallResultsCases"},
		[DIALECT_DOCTEST] = {"doctest", "binary", "<TestSuite>", "</TestSuite>",
				     "OverallResultsTestCases"},
	};
	const struct form *form = &forms[suite->dialect];
	struct totals totals = count(suite, results);

	buf_printf(out, "<%s", form->root);
	xml_put_attribute(out, form->name, program_name(suite));
	buf_printf(out, ">%s\n", form->open);
	for (size_t i = 0; i < suite->cases.len; i++) {
		const struct xml_case *item = &suite->cases.items[i];

		if (item->element && results[i].ending != ENDING_UNFINISHED &&
		    results[i].ending <= ENDING_FAILED)
			buf_puts(out, item->element);
		else
			put_own_case(out, suite, item, &results[i]);
		buf_putc(out, '\n');
	}
	buf_printf(out, "%s<%s successes=\"%d\" failures=\"%d\" %s=\"%d\"/></%s>\n", form->close,
		   form->totals, totals.passed, totals.failed,
		   suite->dialect == DIALECT_DOCTEST ? "skipped" : "skips", totals.skipped,
		   form->root);
}

static void put_text(struct buf *out, const struct xml_suite *suite,
		     const struct first_result *results)
{
	struct totals totals = count(suite, results);

	for (size_t i = 0; i < suite->cases.len; i++)
		if (ending_is_failure(results[i].ending))
			buf_printf(out, "FAILED: %s\n%s\n", suite->cases.items[i].name,
				   text_of(&suite->cases.items[i], &results[i]));
	buf_printf(out, "test cases: %zu | %d passed | %d failed | %d skipped\n", suite->cases.len,
		   totals.passed, totals.failed, totals.skipped);
}

int xml_suite_conclude(void *data, const struct first_result *results,
		       struct conclusion *conclusion, struct error *err)
{
	const struct xml_suite *suite = data;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < suite->result_files.len; i++) {
		const struct xml_result_file *file = &suite->result_files.items[i];
		bool junit = strcasecmp(file->format, "junit") == 0;
		struct buf text = {0};

		if (junit || strcasecmp(file->format, "xml") == 0) {
			buf_puts(&text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
			(junit ? put_junit : put_native_xml)(&text, suite, results);
		} else {
			put_text(&text, suite, results);
		}
		rc = result_file_write(file->path, buf_span(&text), err);
		buf_release(&text);
	}
	return rc;
}
