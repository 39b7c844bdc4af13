/* Catch2 2 and 3: listing and selecting. */
#include "frameworks/catch2/catch2.h"

#include "base/files.h"
#include "base/text.h"

#include <sys/wait.h>

struct list_reader {
	struct xml_suite *suite;
	struct xml_case item;
};

static bool recognises(const struct command *command)
{
	enum linked_framework linked = command_links(command);

	return linked == LINKS_CATCH2_V2 || linked == LINKS_CATCH2_V3;
}

static void on_list_element(void *context, const char *element, struct span text)
{
	struct list_reader *reader = context;
	struct xml_case *item = &reader->item;
	char *value = span_dup(text);

	if (strcmp(element, "Name") == 0)
		string_replace(&item->name, xstrdup(value));
	else if (strcmp(element, "ClassName") == 0 && *value)
		string_replace(&item->group, xstrdup(value));
	else if (strcmp(element, "Tags") == 0)
		string_replace(&item->tags, xstrdup(value));
	else if (strcmp(element, "File") == 0)
		string_replace(&item->file, xstrdup(value));
	else if (strcmp(element, "Line") == 0)
		string_to_int(value, &item->line);
	else if (strcmp(element, "TestCase") == 0) {
		xml_suite_add(reader->suite, *item);
		*item = (struct xml_case){0};
	}
	free(value);
}

static bool read_xml_list(struct xml_suite *suite, const char *path)
{
	struct list_reader reader = {.suite = suite};
	bool listed = xml_read_file(
		&(struct xml_reader){.close = on_list_element, .context = &reader}, path);

	free(reader.item.name);
	free(reader.item.group);
	free(reader.item.tags);
	free(reader.item.file);
	return listed;
}

/* Lines are NAME<tab>@FILE:LINE, which sets them apart from whatever else main prints. */
static void read_text_list(struct xml_suite *suite, struct span rest)
{
	struct span line;

	while (span_split(&rest, '\n', &line)) {
		const char *place = span_find(line, "\t@");
		struct span name = {line.data, place ? (size_t)(place - line.data) : 0};
		struct xml_case item = {0};
		char *colon;

		if (!place)
			continue;
		item.file = span_dup(span_from(line, name.len + 2));
		if ((colon = strrchr(item.file, ':')) && string_to_int(colon + 1, &item.line))
			*colon = '\0';
		if (span_starts(name, "\"#"))
			name = (struct span){name.data + 1, name.len - 2};
		item.name = span_dup(span_trim(name));
		xml_suite_add(suite, item);
	}
}

static void base_command(const struct xml_suite *suite, struct command *command)
{
	xml_suite_command(suite, command);
	/* With it, variables would replace the batch's selection. */
	env_unset(&command->env, "BAZEL_TEST");
}

static int explain_no_list(const struct command *command, const struct buf *output, int wait_status,
			   struct error *err)
{
	const char *complaint = strstr(buf_string(output), "Error(s) in input:");
	struct span rest = span_of(complaint), line = {0};
	struct buf clean = {0};

	if (!complaint)
		return listing_failed(command, wait_status, err);
	span_split(&rest, '\n', &line);
	span_split(&rest, '\n', &line);
	text_clean_name(&clean, span_trim(line));
	error_format(err, ERR_USAGE, "Catch2 refuses the command: %s", buf_string(&clean));
	buf_release(&clean);
	return -1;
}

static int list(struct xml_suite *suite, struct buf *output, struct error *err)
{
	char *path = path_join(suite->setup->scratch, "catch2-list.xml");
	bool v3 = suite->dialect == DIALECT_CATCH2_V3, listed;
	struct command command;
	int wait_status = 0, rc;

	command_copy(&command, suite->setup->command);
	base_command(suite, &command);
	strvec_push_array(&command.argv, suite->selection.items);
	if (v3)
		strvec_push_each(&command.argv, "--list-tests", "-r", "xml", "-o", path);
	else
		strvec_push_each(&command.argv, "--list-test-names-only", "-v", "high");
	rc = listing_run(suite->setup, &command, output, &wait_status, err);
	if (rc == 0 && !v3)
		read_text_list(suite, buf_span(output));
	/* Catch2 2 exits with the number of tests. */
	listed = v3 ? read_xml_list(suite, path)
		    : WIFEXITED(wait_status) && (suite->cases.len > 0 || wait_status == 0);
	if (rc == 0 && !listed)
		rc = explain_no_list(&command, output, wait_status, err);
	remove(path);
	command_release(&command);
	free(path);
	return rc;
}

static enum xml_dialect version_of(const struct suite_setup *setup)
{
	const struct command *command = setup->command;
	size_t at = xml_suite_program_at(command);
	char *path = path_join(command->cwd, command->argv.items[at]);
	enum linked_framework linked = at ? file_links(path) : command_links(command);
	struct buf said = {0};
	struct command asking;
	int wait_status;

	/* A wrapper hides the program, so it has to be asked. */
	if (linked == LINKS_NOTHING) {
		command_copy(&asking, command);
		strvec_push(&asking.argv, "--libidentify");
		listing_run(setup, &asking, &said, &wait_status, NULL);
		linked = strstr(buf_string(&said), "version:        2.") ? LINKS_CATCH2_V2 : linked;
		command_release(&asking);
	}
	buf_release(&said);
	free(path);
	return linked == LINKS_CATCH2_V2 ? DIALECT_CATCH2_V2 : DIALECT_CATCH2_V3;
}

static int read_bazel_variables(struct xml_suite *suite, const struct strvec *env,
				struct error *err)
{
	const char *only = env_get(env, "TESTBRIDGE_TEST_ONLY"),
		   *junit = env_get(env, "XML_OUTPUT_FILE");
	const char *shard = env_get(env, "TEST_SHARD_INDEX"),
		   *shards = env_get(env, "TEST_TOTAL_SHARDS");

	if (only)
		strvec_push(&suite->selection, only);
	if (shard && shards && honours_shard(suite->setup))
		strvec_push_each(&suite->selection, "--shard-index", shard, "--shard-count",
				 shards);
	return junit ? xml_suite_ask_for_file(suite, "junit", junit, err) : 0;
}

static int open_suite(void **out, const struct suite_setup *setup, struct listing *listing,
		      struct buf *output, struct error *err)
{
	struct xml_suite *suite = xcalloc(1, sizeof(*suite));
	int rc = 0;

	suite->setup = setup;
	suite->dialect = version_of(setup);
	if (suite->dialect == DIALECT_CATCH2_V3 && env_get(&setup->command->env, "BAZEL_TEST"))
		rc = read_bazel_variables(suite, &setup->command->env, err);
	if (rc != 0 || catch2_read_flags(suite, listing, err) != 0 ||
	    list(suite, output, err) != 0) {
		xml_suite_close(suite);
		return -1;
	}
	xml_suite_make_listing(suite, listing);
	*out = suite;
	return 0;
}

/* Case is ignored and a * at either end is a wildcard; the extra tests are run, and ignored. */
static void add_spec(struct buf *out, const struct xml_case *item)
{
	const char *at = item->name;

	buf_putc(out, '"');
	if (string_starts(at, "exclude:")) {
		buf_putc(out, '*');
		at++;
	}
	for (; *at; at++) {
		if (strchr("\\,[]\"", *at) || (at == item->name && strchr("~#", *at)))
			buf_putc(out, '\\');
		buf_putc(out, *at);
	}
	buf_putc(out, '"');
	if (item->has_twin && item->tags)
		buf_puts(out, item->tags);
}

static void add_specs(struct buf *out, const struct xml_suite *suite, const int *tests,
		      size_t count, char separator)
{
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			buf_putc(out, separator);
		add_spec(out, &suite->cases.items[tests[i]]);
	}
}

static int start(void **out, void *data, const struct batch *batch, struct command *command,
		 struct sink *sink, struct error *err)
{
	char *path = path_join(batch->scratch, "catch2-tests");
	struct xml_suite *suite = data;
	struct buf specs = {0};
	const char *report;
	int rc = 0;

	base_command(suite, command);
	/* Catch2 tries each name on each test, so names are the last resort. */
	if (batch->count == suite->cases.len) {
		strvec_push_array(&command->argv, suite->selection.items);
	} else {
		add_specs(&specs, suite, batch->tests, batch->count, '\n');
		rc = file_write(path, buf_span(&specs), err);
		strvec_push_each(&command->argv, "-f", path);
	}
	if (rc == 0)
		rc = xml_follow_start(out, suite, batch, command, sink, &report, err);
	if (rc == 0)
		strvec_push_each(&command->argv, "-r", "xml", "-o", report);
	buf_release(&specs);
	free(path);
	return rc;
}

static void plain_command(void *data, const struct listing *listing, const struct intvec *tests,
			  struct command *command)
{
	struct buf specs = {0};

	base_command(data, command);
	add_specs(&specs, data, tests->items, tests->len, ',');
	strvec_push_owned(&command->argv, buf_detach(&specs));
}

const struct framework catch2_framework = {
	.name = "catch2",
	.in_own_main = true,
	.summary = {"All tests passed ({total} test cases)\n",
		    "test cases: {total} | {passed} passed | {failed} failed\n"},
	.seed = "GTEST_RANDOM_SEED",
	.recognises = recognises,
	.open = open_suite,
	.close = xml_suite_close,
	.start = start,
	.message = xml_follow_message,
	.readable = xml_follow_readable,
	.finish = xml_follow_finish,
	.conclude = xml_suite_conclude,
	.plain_command = plain_command,
};
