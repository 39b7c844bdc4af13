/* CTest's records in Testing/Temporary: the log, and the lists that --rerun-failed reads. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "frameworks/native/xml.h"

#define RULE "----------------------------------------------------------\n"

void ctest_put_date(struct buf *out, time_t when)
{
	char text[64];

	strftime(text, sizeof(text), "%b %d %H:%M %Z", localtime(&when));
	buf_puts(out, text);
}

static void put_dated(struct buf *out, const char *name, const char *label, time_t when)
{
	if (name)
		buf_printf(out, "\"%s\" ", name);
	buf_printf(out, "%s: ", label);
	if (when)
		ctest_put_date(out, when);
	buf_putc(out, '\n');
}

static void put_log_entry(struct buf *out, const struct ctest_suite *suite,
			  const struct ctest_entry *entry, struct first_result result)
{
	const char *folder = json_string_value(ctest_property(entry, "WORKING_DIRECTORY"));
	int seconds = (int)result.duration;

	buf_printf(out, "%d/%d Testing: %s\n%d/%d Test: %s\nCommand:", entry->number,
		   suite->highest_number, entry->name, entry->number, suite->highest_number,
		   entry->name);
	if (entry->started)
		VEC_EACH (word, &entry->argv)
			buf_printf(out, " \"%s\"", *word);
	buf_printf(out, "%s\nDirectory: %s\n", entry->started ? "" : " \"\"", folder ? folder : "");
	put_dated(out, entry->name, "start time", entry->started);
	buf_puts(out, "Output:\n" RULE);
	ctest_output_read(suite, entry, out);
	buf_printf(out, "%s<end of output>\nTest time = %6.2f sec\n" RULE "Test %s.\n",
		   out->data[out->len - 1] == '\n' ? "" : "\n", result.duration,
		   ending_is_failure(result.ending) ? "Failed" : "Passed");
	put_dated(out, entry->name, "end time",
		  (entry->started ? entry->started : suite->started) + seconds);
	buf_printf(out, "\"%s\" time elapsed: %02d:%02d:%02d\n" RULE "\n", entry->name,
		   seconds / 3600, seconds / 60 % 60, seconds % 60);
}

static char *record_path(const struct ctest_suite *suite, const char *name, const char *tag)
{
	return xasprintf("%s/Testing/Temporary/%s%s%s.log", suite->options.build_dir, name,
			 tag ? "_" : "", tag ? tag : "");
}

static int write_log(const struct ctest_suite *suite, const struct first_result *results,
		     const char *tag, struct error *err)
{
	char *path = record_path(suite, "LastTest", tag), *folder = path_parent(path);
	struct buf text = {0};
	struct new_file file;
	int rc = dir_create(folder, err) ? -1 : new_file_open(&file, path, err);

	free(folder);
	free(path);
	if (rc != 0)
		return -1;
	put_dated(&text, NULL, "Start testing", suite->started);
	buf_puts(&text, RULE);
	VEC_EACH (entry, &suite->entries) {
		struct first_result result = ctest_entry_result(entry, results);

		if (result.ending == ENDING_UNFINISHED)
			continue;
		put_log_entry(&text, suite, entry, result);
		fwrite(text.data, 1, text.len, file.stream);
		buf_truncate(&text, 0);
	}
	put_dated(&text, NULL, "End testing", time(NULL));
	fwrite(text.data, 1, text.len, file.stream);
	buf_release(&text);
	return new_file_commit(&file, err);
}

/* As under CTest, an earlier list stays when there is nothing for it. */
static int write_list(const struct ctest_suite *suite, const struct first_result *results,
		      bool of_failures, const char *tag, struct error *err)
{
	char *path = record_path(suite, of_failures ? "LastTestsFailed" : "LastTestsDisabled", tag);
	struct buf lines = {0};
	int rc;

	VEC_EACH (entry, &suite->entries) {
		enum ending ending = ctest_entry_result(entry, results).ending;

		if (of_failures ? ending_is_failure(ending) : ending == ENDING_SKIPPED)
			buf_printf(&lines, "%d:%s\n", entry->number, entry->name);
	}
	rc = lines.len ? result_file_write(path, buf_span(&lines), err) : 0;
	buf_release(&lines);
	free(path);
	return rc;
}

int ctest_write_records(const struct ctest_suite *suite, const struct first_result *results,
			const char *tag, struct error *err)
{
	if (write_log(suite, results, tag, err) || write_list(suite, results, true, tag, err))
		return -1;
	return write_list(suite, results, false, tag, err);
}
