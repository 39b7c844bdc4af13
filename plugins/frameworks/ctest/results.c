/* The file of --output-junit, in CTest's own form, and the files of the frameworks' programs. */
#include "frameworks/ctest/ctest.h"

#include "base/interrupt.h"
#include "frameworks/gtest/gtest.h"
#include "frameworks/native/xml.h"

struct totals {
	int failures, disabled, skipped;
	double seconds;
};

struct first_result ctest_entry_result(const struct ctest_entry *entry,
				       const struct first_result *results)
{
	struct first_result worst = results[entry->first];

	for (int i = 1; i < entry->count; i++) {
		const struct first_result *result = &results[entry->first + i];

		worst.duration += result->duration;
		if (!ending_is_failure(worst.ending) &&
		    (ending_is_failure(result->ending) || result->ending == ENDING_PASSED)) {
			worst.ending = result->ending;
			worst.text = result->text;
		}
	}
	if (entry->failed && !ending_is_failure(worst.ending))
		worst = (struct first_result){ENDING_FAILED, worst.duration, "Failed"};
	return worst;
}

static void put_case(struct buf *out, const struct ctest_suite *suite,
		     const struct ctest_entry *entry, struct first_result result,
		     struct totals *totals)
{
	const char *status = "run", *child = NULL, *message = result.text ? result.text : "";
	struct buf output = {0};

	if (json_is_true(ctest_property(entry, "DISABLED"))) {
		status = "disabled";
		totals->disabled++;
	} else if (ending_is_failure(result.ending) && !entry->not_run) {
		status = "fail";
		child = "failure";
		totals->failures++;
	} else if (result.ending != ENDING_PASSED) {
		status = "notrun";
		child = "skipped";
		totals->skipped++;
		if (result.ending != ENDING_SKIPPED)
			message = entry->not_run ? entry->not_run : "Not Run";
		else if (entry->program)
			message = "SKIP_REGULAR_EXPRESSION_MATCHED";
	}
	totals->seconds += result.duration;
	buf_puts(out, "\t<testcase");
	xml_put_attribute(out, "name", entry->name);
	xml_put_attribute(out, "classname", entry->name);
	buf_printf(out, " time=\"%.6f\" status=\"%s\">", result.duration, status);
	if (child) {
		buf_printf(out, "<%s", child);
		xml_put_attribute(out, "message", message);
		buf_puts(out, "/>");
	}
	buf_puts(out, "<system-out>");
	ctest_output_read(suite, entry, &output);
	ctest_output_shorten(&suite->options, result.ending == ENDING_PASSED, &output);
	xml_put(out, buf_string(&output));
	buf_release(&output);
	buf_puts(out, "</system-out></testcase>\n");
}

static int write_junit(const struct ctest_suite *suite, const struct first_result *results,
		       struct error *err)
{
	struct buf cases = {0}, text = {0};
	struct totals totals = {0};
	int rc;

	VEC_EACH (entry, &suite->entries)
		put_case(&cases, suite, entry, ctest_entry_result(entry, results), &totals);
	buf_printf(
		&text,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"ctest\" "
		"tests=\"%zu\" "
		"failures=\"%d\" disabled=\"%d\" skipped=\"%d\" time=\"%.3f\">\n%s</testsuite>\n",
		suite->entries.len, totals.failures, totals.disabled, totals.skipped,
		totals.seconds, buf_string(&cases));
	rc = result_file_write(suite->options.junit, buf_span(&text), err);
	buf_release(&cases);
	buf_release(&text);
	return rc;
}

static int write_gtest_file(const struct ctest_suite *suite, const struct ctest_entry *entry,
			    const struct first_result *results, struct error *err)
{
	const struct gtest_suite *gtest = entry->program->suite;
	const char *own = ctest_gtest_flag(entry, "--gtest_output=");

	if (!gtest->options.output || entry->not_run)
		return 0;
	return gtest_write_results(gtest, own ? own : gtest->options.output,
				   entry->whole ? -1 : suite->positions.items[entry->first].inner,
				   results + entry->first, err);
}

static int conclude_program(const struct ctest_suite *suite, const struct ctest_entry *entry,
			    const struct first_result *results, struct conclusion *conclusion,
			    struct error *err)
{
	const struct framework *framework = entry->program->framework;

	if (framework == &gtest_framework)
		return write_gtest_file(suite, entry, results, err);
	if (!framework->conclude || entry->not_run)
		return 0;
	return framework->conclude(entry->program->suite, results + entry->first, conclusion, err);
}

static int write_testing_folder(const struct ctest_suite *suite, const struct first_result *results,
				struct error *err)
{
	struct buf tag = {0};
	int rc =
		suite->options.dashboard.len ? ctest_write_dashboard(suite, results, &tag, err) : 0;

	if (rc == 0)
		rc = ctest_write_records(suite, results, tag.data, err);
	buf_release(&tag);
	return rc;
}

int ctest_conclude(void *data, const struct first_result *results, struct conclusion *conclusion,
		   struct error *err)
{
	const struct ctest_suite *suite = data;
	int rc;

	VEC_EACH (entry, &suite->entries)
		if (entry->program && conclude_program(suite, entry, results, conclusion, err) != 0)
			return -1;
	if (suite->options.junit && write_junit(suite, results, err) != 0)
		return -1;
	rc = write_testing_folder(suite, results, err);
	if (ctest_run_post_test(suite, &conclusion->output, err) == 0)
		return rc;
	conclusion->failed_check = interrupt_signal() ? NULL : "CTEST_CUSTOM_POST_TEST";
	return -1;
}
