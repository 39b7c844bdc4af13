/* The files that a runner has written by its end: its report in JSON, and the user's. */
#include "frameworks/described/described.h"

#include "base/files.h"
#include "base/shape.h"
#include "base/text.h"
#include "frameworks/native/xml.h"

#include <limits.h>
#include <sys/wait.h>

/* A negative status is a signal, as in Python. */
static int wait_status_of(const struct described_report *report, const json_t *record,
			  struct span output)
{
	int status = report->status ? (int)json_int_at(record, report->status) : 0;
	struct line_reader reader = {0};

	if (report->status_match.source &&
	    regex_match((struct regex *)&report->status_match, output, &reader.match))
		status = line_number(&reader, GROUP_VALUE);
	return status < 0 ? W_EXITCODE(0, -status & 0x7f) : W_EXITCODE(status & 0xff, 0);
}

static void take_failure(struct described_process *process, int test, const json_t *record,
			 struct span output, enum ending ending)
{
	const struct described_report *report = &process->suite->description->report;
	struct described_result *result = &process->results[test];
	int wait_status = wait_status_of(report, record, output);

	result_add_text(&result->output, span_trim_end(output));
	if (ending == ENDING_TIMED_OUT)
		return;
	result->wait_status = wait_status;
	if (WIFSIGNALED(wait_status))
		result_note(process, test, ENDING_CRASHED);
	else if (wait_status == 0 && !result->text.len)
		buf_printf(&result->text, "the runner's verdict is %s",
			   json_text_at(record, report->outcome));
}

static void take_record(struct described_process *process, const json_t *record)
{
	const struct description *description = process->suite->description;
	const struct described_report *report = &description->report;
	const char *word = json_text_at(record, report->outcome);
	enum ending ending = described_outcome(description, word);
	struct buf name = {0}, output = {0};
	int test;

	text_clean(&name, span_of(json_text_at(record, report->name)));
	test = strmap_get(&process->suite->by_key, buf_string(&name));
	VEC_EACH (key, &report->output) {
		const json_t *text = json_object_get(record, *key);

		buf_append(&output, json_string_value(text), json_string_length(text));
	}
	if (word && test >= 0) {
		struct described_result *result = &process->results[test];

		result->records++;
		result->reports = MAX(result->reports, result->records);
		if (report->seconds)
			result->seconds = json_number_at(record, report->seconds);
		result_note(process, test, ending);
		if (ending_is_failure(ending) && result->wanted)
			take_failure(process, test, record, buf_span(&output), ending);
	} else if (word && name.len && ending_is_failure(ending)) {
		result_emit_entry(process, name.data, buf_span(&output), NULL);
	}
	buf_release(&name);
	buf_release(&output);
}

/* One document, or one a line. */
static void read_file(struct described_process *process, const char *path)
{
	const char *key = process->suite->description->report.tests;
	struct buf text = {0};
	json_error_t end;
	json_t *document;

	file_read(path, INT_MAX, &text, NULL);
	for (struct span rest = buf_span(&text);
	     rest.len && (document = json_loadb(rest.data, rest.len,
						JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &end));
	     rest = span_from(rest, (size_t)end.position)) {
		const json_t *records = key ? json_object_get(document, key) : document;

		process->has_read_report = true;
		if (json_is_object(records))
			take_record(process, records);
		for (size_t i = 0; i < json_array_size(records); i++)
			take_record(process, json_array_get(records, i));
		json_decref(document);
	}
	buf_release(&text);
}

void report_read(struct described_process *process)
{
	const char *file = process->suite->description->report.file;
	char *pattern = file ? template_fill(file, &process->values) : NULL;
	struct strvec paths = {0};

	if (pattern && !process->has_read_report)
		files_matching(process->suite->setup->command->cwd, pattern, &paths);
	VEC_EACH (path, &paths)
		read_file(process, *path);
	strvec_release(&paths);
	free(pattern);
}

/* Each file whose path starts with `from` gets `to` in place of that. */
static int copy_files(const char *cwd, const char *from, const char *to, struct error *err)
{
	char *pattern = xasprintf("%s*", from), *start = path_join(cwd, from);
	struct strvec paths = {0};
	int rc = 0;

	files_matching(cwd, pattern, &paths);
	for (size_t i = 0; rc == 0 && i < paths.len; i++) {
		const char *ending = string_after(paths.items[i], start);
		char *name = xasprintf("%s%s", to, ending ? ending : "");
		char *target = path_join(cwd, name);
		struct buf bytes = {0};

		rc = file_read(paths.items[i], INT_MAX, &bytes, err);
		if (rc == 0)
			rc = result_file_write(target, buf_span(&bytes), err);
		buf_release(&bytes);
		free(target);
		free(name);
	}
	strvec_release(&paths);
	free(pattern);
	free(start);
	return rc;
}

void report_copy_files(const struct described_process *process)
{
	struct error err;

	VEC_EACH (copy, &process->suite->description->copies) {
		char *from = template_fill(copy->from, &process->values);
		char *to = template_fill(copy->to, &process->values);

		if (from && to && copy_files(process->suite->setup->command->cwd, from, to, &err))
			process->sink->emit(
				process->sink,
				&(struct event){EVENT_NOTE, .text = span_of(err.message)});
		free(from);
		free(to);
	}
}
