#include "model/junit.h"

#include "base/binary.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"
#include "model/journal.h"
#include "model/junit_names.h"
#include "model/junit_repair.h"
#include "model/junit_totals.h"

#include <expat.h>
#include <strings.h>
#include <sys/stat.h>

#if XML_MAJOR_VERSION * 100 + XML_MINOR_VERSION >= 209
#define CURRENT_LINE XML_GetCurrentLineNumber64
#else
#define CURRENT_LINE XML_GetCurrentLineNumber
#endif

enum {
	CHUNK_BYTES = 1 << 20
};

/* What has been seen of the case that is open. */
struct open_case {
	int depth; /* of its element; 0 when none is open */
	char *classname, *name, *file;
	int line;
	double duration;
	bool failed, skipped;
	bool not_run;        /* by its status */
	char *failed_status; /* the attribute, if it says that the case failed */
	int failed_retries;
	struct buf failures, skip_reason, output;
};

struct reader {
	XML_Parser parser;
	const char *problem; /* why we stopped the parser */
	void (*each)(void *context, const struct junit_case *test);
	void *context;
	size_t cases, most_cases;
	int depth;
	struct strvec suites; /* the names of the open testsuite elements */
	enum junit_dialect dialect;
	struct open_case open;
	struct junit_totals totals;

	/* The element whose text is being collected. */
	int text_depth;
	struct buf *text_goes_to;
	struct buf message, text;
};

static char *name_attribute(const char **attributes, const char *name)
{
	struct buf raw = {0}, clean = {0};

	junit_restore(&raw, span_of(junit_attribute(attributes, name)));
	text_clean_name(&clean, buf_span(&raw));
	buf_release(&raw);
	return buf_detach(&clean);
}

/* A comma groups thousands beside a dot, as in 1,234.5, and is the decimal mark without one. */
static double parse_seconds(const char *text)
{
	bool has_dot = strchr(text, '.');
	char plain[64] = {0};
	double seconds;

	for (size_t len = 0; *text && len + 1 < sizeof(plain); text++)
		if (*text != ',' || !has_dot)
			plain[len++] = (char)(*text == ',' ? '.' : *text);
	seconds = strtod(plain, NULL);
	return seconds > 0 && seconds < 1e9 ? seconds : 0;
}

static void stop(struct reader *reader, const char *problem)
{
	reader->problem = problem;
	XML_StopParser(reader->parser, XML_FALSE);
}

static bool starts_with_any(const char *word, const char *const *starts)
{
	for (; *starts; starts++)
		if (strncasecmp(word, *starts, strlen(*starts)) == 0)
			return true;
	return false;
}

/* Some tools give a case's result only in an attribute. Bazel and GoogleTest call theirs result. */
static void read_status(struct open_case *open, const char **attributes, const char *name)
{
	static const char *const failed[] = {
		"fail",   "err",     "fatal",  "crash",  "abort",      "kill",      "time",
		"broken", "regress", "cancel", "not ok", "incomplete", "interrupt", NULL};
	static const char *const skipped[] = {"skip",    "disable", "ignore",   "suppress",
					      "filter",  "pending", "untested", "notrun",
					      "not run", "not_run", NULL};
	const char *status = junit_attribute(attributes, name);

	open->skipped |= starts_with_any(status, skipped);
	if (!open->failed_status && starts_with_any(status, failed))
		open->failed_status = name_attribute(attributes, name);
}

static void start_case(struct reader *reader, const char **attributes)
{
	struct open_case *open = &reader->open;

	if (++reader->cases > reader->most_cases)
		stop(reader, "it holds too many tests");
	open->depth = reader->depth;
	open->classname = name_attribute(attributes, "classname");
	open->name = name_attribute(attributes, "name");
	open->file = name_attribute(attributes, "file");
	if (!string_to_int(junit_attribute(attributes, "line"), &open->line) || open->line < 0 ||
	    open->line == INT32_MAX)
		open->line = 0;
	else if (reader->dialect == JUNIT_PYTEST)
		open->line++; /* it counts from 0 */
	open->duration = parse_seconds(junit_attribute(attributes, "time"));
	open->not_run = strcmp(junit_attribute(attributes, "status"), "notrun") == 0;
	read_status(open, attributes, "status");
	read_status(open, attributes, "result");
}

static void open_case_release(struct open_case *open)
{
	free(open->classname);
	free(open->name);
	free(open->file);
	free(open->failed_status);
	buf_release(&open->failures);
	buf_release(&open->skip_reason);
	buf_release(&open->output);
	*open = (struct open_case){0};
}

/* CTest fails a test that it could not start, yet writes it as skipped. */
static bool ctest_could_not_run(const struct open_case *open)
{
	return open->not_run && string_equals(open->name, open->classname) &&
	       open->skip_reason.len && !span_starts(buf_span(&open->skip_reason), "SKIP_");
}

static void fail_by_status(struct reader *reader)
{
	struct open_case *open = &reader->open;

	if (open->failed || !open->failed_status)
		return;
	open->failed = true;
	reader->totals.listed.failures++;
	if (!open->failures.len)
		buf_printf(&open->failures, "status: %s", open->failed_status);
}

static void end_case(struct reader *reader)
{
	struct open_case *open = &reader->open;
	bool only_retries = !open->failed && !open->skipped;
	struct buf id = {0};
	struct junit_case test = {
		.suite = reader->suites.len ? *VEC_LAST(&reader->suites) : "",
		.classname = open->classname,
		.name = open->name,
		.file = open->file,
		.line = open->line,
		.duration = open->duration,
		.ending = open->failed || ctest_could_not_run(open) ? ENDING_FAILED
			  : open->skipped                           ? ENDING_SKIPPED
								    : ENDING_PASSED,
		.failed_retries = open->failed_retries,
		.report = buf_span(open->failed || only_retries ? &open->failures
								: &open->skip_reason),
		.output = buf_span(&open->output),
	};

	junit_name_test(&id, reader->dialect, &test);
	test.id = buf_string(&id);
	reader->totals.listed.tests++;
	reader->totals.listed.skipped += open->skipped;
	/* CTest counts it among its failures. */
	reader->totals.listed.failures += ctest_could_not_run(open);
	reader->each(reader->context, &test);
	buf_release(&id);
	open_case_release(open);
}

static void start_text(struct reader *reader, struct buf *goes_to, const char **attributes)
{
	reader->text_depth = reader->depth;
	reader->text_goes_to = goes_to;
	junit_restore(&reader->message, span_trim(span_of(junit_attribute(attributes, "message"))));
}

/* Most tools repeat the message in the text; it is kept only where they do not. */
static void end_text(struct reader *reader)
{
	struct buf *to = reader->text_goes_to;
	struct span text = span_trim(buf_span(&reader->text)), rest = buf_span(&reader->message);
	struct span first_line = {0};
	char *wanted;

	span_split(&rest, '\n', &first_line);
	wanted = span_dup(first_line);
	/* XML turns the line ends that a tool left unescaped in an attribute into spaces. */
	if (strstr(wanted, "  "))
		*strstr(wanted, "  ") = '\0';
	if (*wanted && !span_find(text, wanted)) {
		buf_puts(to, to->len ? "\n" : "");
		buf_add(to, buf_span(&reader->message));
	}
	buf_puts(to, to->len && text.len ? "\n" : "");
	buf_add(to, text);
	free(wanted);
	buf_truncate(&reader->message, 0);
	buf_truncate(&reader->text, 0);
	reader->text_depth = 0;
}

static bool is_failure(const char *element)
{
	return strcmp(element, "failure") == 0 || strcmp(element, "error") == 0;
}

static void start_case_child(struct reader *reader, const char *element, const char **attributes)
{
	struct open_case *open = &reader->open;

	if (is_failure(element)) {
		open->failed = true;
		reader->totals.listed.failures++;
		start_text(reader, &open->failures, attributes);
	} else if (strcmp(element, "skipped") == 0) {
		open->skipped = true;
		start_text(reader, &open->skip_reason, attributes);
	} else if (string_starts(element, "flaky") || string_starts(element, "rerun")) {
		if (open->failed_retries++ == 0 && string_starts(element, "flaky"))
			start_text(reader, &open->failures, attributes);
	} else if (string_starts(element, "system-")) {
		start_text(reader, &open->output, attributes);
	}
}

static void start_suite(struct reader *reader, const char **attributes)
{
	strvec_push_owned(&reader->suites, name_attribute(attributes, "name"));
	if (*junit_attribute(attributes, "doctest_version"))
		reader->dialect = JUNIT_WHOLE_NAMES;
	else if (string_equals(junit_attribute(attributes, "name"), "pytest"))
		reader->dialect = JUNIT_PYTEST;
}

static bool has_totals(const char *element)
{
	return strcmp(element, "testsuite") == 0 || strcmp(element, "testsuites") == 0;
}

static void start_outside_case(struct reader *reader, const char *element, const char **attributes)
{
	if (has_totals(element))
		junit_totals_open(&reader->totals, attributes);
	if (strcmp(element, "testsuite") == 0) {
		start_suite(reader, attributes);
	} else if (strcmp(element, "testsuites") == 0) {
		if (string_equals(junit_attribute(attributes, "name"), "pytest tests"))
			reader->dialect = JUNIT_PYTEST;
		else if (string_equals(junit_attribute(attributes, "name"), "AllTests"))
			reader->dialect = JUNIT_GOOGLETEST;
	} else if (reader->depth == 1) {
		stop(reader, "its root element is neither testsuites nor testsuite");
	} else if (strcmp(element, "testcase") == 0) {
		start_case(reader, attributes);
	} else if (is_failure(element)) {
		start_case(reader, (const char *[]){NULL});
		start_case_child(reader, element, attributes);
	} else if (string_equals(junit_attribute(attributes, "name"), JUNIT_OWN_PROPERTY)) {
		reader->dialect = JUNIT_WHOLE_NAMES;
	}
}

static void on_start(void *context, const char *element, const char **attributes)
{
	struct reader *reader = context;

	if (++reader->depth > JUNIT_DEEPEST_NESTING)
		stop(reader, "its elements nest deeper than the limit of 100");
	else if (!reader->open.depth)
		start_outside_case(reader, element, attributes);
	else if (reader->depth == reader->open.depth + 1 && !reader->text_depth)
		start_case_child(reader, element, attributes);
}

static void on_end(void *context, const char *element)
{
	struct reader *reader = context;

	if (reader->problem)
		return;
	if (!reader->open.depth && has_totals(element))
		junit_totals_close(&reader->totals);
	if (reader->depth == reader->text_depth)
		end_text(reader);
	if (reader->depth == reader->open.depth) {
		fail_by_status(reader);
		end_case(reader);
	} else if (!reader->open.depth && strcmp(element, "testsuite") == 0) {
		strvec_remove(&reader->suites, reader->suites.len - 1);
	}
	reader->depth--;
}

static void on_text(void *context, const char *text, int len)
{
	struct reader *reader = context;

	if (reader->text_depth)
		junit_restore(&reader->text, (struct span){text, (size_t)len});
}

static void on_doctype(void *context, const char *name, const char *system_id,
		       const char *public_id, int has_declarations)
{
	if (has_declarations)
		stop(context, "it declares a DTD, whose entities are never expanded");
}

static bool is_cut_short(enum XML_Error code)
{
	return code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN ||
	       code == XML_ERROR_UNCLOSED_CDATA_SECTION;
}

static int parse(struct reader *reader, struct span rest, const char *path, struct error *err)
{
	struct buf chunk = {0};
	enum XML_Status status;
	unsigned long blank_lines = 0;

	/* XML allows nothing before its declaration. */
	for (; rest.len && rest.data[0] && strchr(" \t\r\n", rest.data[0]);
	     rest = span_from(rest, 1))
		blank_lines += rest.data[0] == '\n';
	if (!span_starts(rest, "<"))
		return error_set(err, ERR_USAGE, "%s is not a JUnit file: it %s", path,
				 rest.len ? "does not start with an XML tag" : "is empty");
	do {
		buf_truncate(&chunk, 0);
		junit_repair(&chunk, &rest, CHUNK_BYTES);
		status = XML_Parse(reader->parser, chunk.data, (int)chunk.len, rest.len == 0);
	} while (status == XML_STATUS_OK && rest.len);
	buf_release(&chunk);
	if (status == XML_STATUS_OK)
		return 0;
	if (reader->cases > reader->most_cases)
		return error_set(err, ERR_USAGE, "%s holds more than the limit of %zu tests", path,
				 reader->most_cases);
	if (!reader->problem && is_cut_short(XML_GetErrorCode(reader->parser)))
		reader->problem = "it is cut short";
	return error_set(err, ERR_USAGE, "%s:%lu: cannot be read as JUnit XML: %s", path,
			 (unsigned long)CURRENT_LINE(reader->parser) + blank_lines,
			 reader->problem ? reader->problem
					 : XML_ErrorString(XML_GetErrorCode(reader->parser)));
}

static int load(const char *path, struct buf *text, struct error *err)
{
	struct stat status;
	struct buf raw = {0};
	const char *format;
	int rc;

	if (stat(path, &status) == 0 && status.st_size > JUNIT_LARGEST_FILE)
		return error_set(err, ERR_USAGE, "%s is larger than the limit of 1 GiB", path);
	rc = file_read(path, JUNIT_LARGEST_FILE, &raw, err);
	if (rc == 0 && (format = binary_format(buf_span(&raw))))
		rc = error_set(err, ERR_USAGE, "%s is not a JUnit file: it is %s", path, format);
	if (rc == 0)
		text_decode(text, buf_span(&raw));
	else if (err)
		err->kind = ERR_USAGE;
	buf_release(&raw);
	return rc;
}

static void report_unlisted(struct reader *reader, const char *path)
{
	const struct junit_counts *unlisted = &reader->totals.unlisted;
	size_t count = (size_t)(unlisted->failures ? unlisted->failures : unlisted->tests);
	struct junit_case rest = {
		.suite = "", .classname = "", .file = "", .ending = ENDING_UNFINISHED};
	struct buf name = {0};

	if (!count)
		return;
	text_clean_name(&name, span_of(path_name(path)));
	buf_printf(&name, " counts %zu more %s%s than it lists", count,
		   unlisted->failures ? "failure" : "test", plural(count));
	rest.name = rest.id = name.data;
	reader->each(reader->context, &rest);
	buf_release(&name);
}

int junit_read_at_most(size_t most, const char *path,
		       void (*each)(void *context, const struct junit_case *test), void *context,
		       struct error *err)
{
	/* The text is UTF-8 by now, whatever its declaration says. */
	struct reader reader = {.parser = XML_ParserCreate("UTF-8"),
				.each = each,
				.context = context,
				.most_cases = most};
	struct buf text = {0};
	int rc;

	if (!reader.parser)
		return error_set(err, ERR_SYSTEM, "no memory to read %s", path);
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
	rc = load(path, &text, err);
	if (rc == 0)
		rc = parse(&reader, buf_span(&text), path, err);
	if (rc == 0)
		report_unlisted(&reader, path);
	XML_ParserFree(reader.parser);
	junit_totals_release(&reader.totals);
	open_case_release(&reader.open);
	strvec_release(&reader.suites);
	buf_release(&reader.message);
	buf_release(&reader.text);
	buf_release(&text);
	return rc;
}

int junit_read(const char *path, void (*each)(void *context, const struct junit_case *test),
	       void *context, struct error *err)
{
	return junit_read_at_most(MOST_TESTS, path, each, context, err);
}
