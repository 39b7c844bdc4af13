/* Lists a program's cases through its XML, since banners mix into the printed list. */
#include "frameworks/gtest/gtest.h"

#include "base/files.h"
#include "frameworks/gtest/receiver.h"
#include "frameworks/native/xml.h"

struct list_reader {
	struct gtest_suite *suite;
	struct listing *listing;
	char *suite_name;
	int runnable, declared;
};

void gtest_pass_flags(const struct gtest_suite *suite, struct command *command,
		      const struct strvec *flags)
{
	struct buf lines = {0};

	if (suite->takes_flags) {
		strvec_push_array(&command->argv, flags->items);
		return;
	}
	strvec_join(flags, "\n", &lines);
	env_set(&command->env, "CULPRIT_FENCE_FLAGS", buf_string(&lines));
	buf_release(&lines);
}

static bool is_disabled(const char *name)
{
	return string_starts(name, "DISABLED_") || strstr(name, "/DISABLED_");
}

static void add_case(struct list_reader *reader, const char *name, const struct strvec *attributes)
{
	struct gtest_suite *suite = reader->suite;
	const struct gtest_options *options = &suite->options;
	struct gtest_case item = {
		.name = xasprintf("%s.%s", reader->suite_name, name),
		.suite_len = (int)strlen(reader->suite_name),
		.position = -1,
		.next_twin = -1,
		.disabled = !options->run_disabled &&
			    (is_disabled(reader->suite_name) || is_disabled(name)),
	};

	if (reader->runnable % options->shards == options->shard) {
		struct listed_test test = {
			.name = item.name,
			.file = xstrdup(xml_attribute(attributes, "file")),
			.skipped = xstrdup(item.disabled ? "disabled" : NULL),
			.set_up_prefix = (unsigned short)(strcspn(item.name, ".") + 1),
		};
		const char *line = xml_attribute(attributes, "line");

		if (line)
			string_to_int(line, &test.line);
		item.position = (int)suite->listed.len;
		VEC_PUSH(&suite->listed, (int)suite->cases.len);
		listing_add(reader->listing, test);
	}
	if (options->output) {
		item.details = xcalloc(1, sizeof(*item.details));
		strvec_push_array(&item.details->attributes, attributes->items);
	}
	reader->runnable += !item.disabled;
	VEC_PUSH(&suite->cases, item);
}

static void on_element(void *context, const char *element, const struct strvec *attributes)
{
	const char *name = xml_attribute(attributes, "name");
	const char *count = xml_attribute(attributes, "tests");
	struct list_reader *reader = context;
	int declared;

	if (strcmp(element, "testcase") == 0 && name && reader->suite_name)
		add_case(reader, name, attributes);
	else if (strcmp(element, "testsuite") == 0)
		string_replace(&reader->suite_name, xstrdup(name));
	else if (strcmp(element, "testsuites") == 0 && count && string_to_int(count, &declared))
		reader->declared += declared;
}

/* No filter tells cases of one name apart, so each of them gets a process of its own. */
static void index_cases(struct gtest_suite *suite, struct listing *listing)
{
	int groups = 0;

	for (size_t i = suite->cases.len; i-- > 0;) {
		struct gtest_case *item = &suite->cases.items[i];

		item->next_twin = strmap_get(&suite->by_name, item->name);
		if (item->next_twin >= 0)
			item->has_twin = suite->cases.items[item->next_twin].has_twin = true;
		strmap_set(&suite->by_name, item->name, (int)i);
	}
	VEC_EACH (item, &suite->cases)
		if (item->has_twin && item->position >= 0)
			listing->tests.items[item->position].group = ++groups;
}

/* A wrapper may start several programs, and each writes a file of its own. */
static bool read_lists(struct gtest_suite *suite, const char *folder, struct listing *listing)
{
	struct list_reader reader = {.suite = suite, .listing = listing};
	struct strvec files = {0};
	bool readable;

	dir_list(folder, &files);
	readable = files.len > 0;
	VEC_EACH (file, &files) {
		char *path = path_join(folder, *file);

		readable &=
			string_ends(*file, ".xml") &&
			xml_read_file(&(struct xml_reader){on_element, .context = &reader}, path);
		free(path);
	}
	if (readable)
		suite->program = xstrndup(files.items[0], strlen(files.items[0]) - strlen(".xml"));
	/* The root counts every case, whatever the filter. */
	suite->complete = files.len == 1 && (size_t)reader.declared == suite->cases.len;
	index_cases(suite, listing);
	strvec_release(&files);
	free(reader.suite_name);
	return readable;
}

static int run_list(struct gtest_suite *suite, const char *folder, struct buf *output,
		    int *wait_status, struct error *err)
{
	struct gtest_receiver receiver = {.listener = -1};
	struct strvec flags = {0};
	struct command command;
	int rc = 0;

	command_copy(&command, suite->setup->command);
	gtest_options_apply(&suite->options, &command);
	env_unset(&command.env, "GTEST_STREAM_RESULT_TO");
	/* If the flags do not reach the program, at least it runs nothing. */
	env_set(&command.env, "GTEST_REPEAT", "0");
	strvec_push(&flags, "--gtest_list_tests");
	strvec_pushf(&flags, "--gtest_output=xml:%s/", folder);
	gtest_pass_flags(suite, &command, &flags);
	if (!suite->takes_flags)
		rc = gtest_receiver_open(&receiver, &command, suite->setup->agents, err);
	if (rc == 0)
		rc = listing_run_within(suite->setup, &command,
					(struct command_options){.last_file = folder}, output,
					wait_status, err);
	gtest_receiver_release(&receiver);
	command_release(&command);
	strvec_release(&flags);
	return rc;
}

static int explain_no_list(const struct gtest_suite *suite, const struct buf *output,
			   int wait_status, struct error *err)
{
	const struct command *command = suite->setup->command;
	const char *unknown = gtest_options_unknown(&suite->options);

	if (wait_status != 0)
		return listing_failed(command, wait_status, err);
	if (unknown && span_find(buf_span(output), "Test Selection:"))
		return refuse_flag(err, unknown, "GoogleTest prints its help and runs no tests");
	return error_set(err, ERR_SYSTEM,
			 "%s exited without listing any GoogleTest cases; "
			 "`--framework command` runs it as one test",
			 path_name(command->argv.items[0]));
}

static bool names_the_program(const struct command *command)
{
	bool found = command_links(command) == LINKS_GTEST;

	for (size_t i = 1; !found && i < command->argv.len; i++) {
		char *path = path_join(command->cwd, command->argv.items[i]);

		found = file_links(path) == LINKS_GTEST;
		free(path);
	}
	return found;
}

int gtest_list(struct gtest_suite *suite, struct listing *listing, struct buf *output,
	       struct error *err)
{
	char *folder = path_join(suite->setup->scratch, "gtest-list");
	int wait_status = 0, rc;

	tree_remove(folder);
	suite->takes_flags = names_the_program(suite->setup->command);
	rc = run_list(suite, folder, output, &wait_status, err);
	/* A static program behind a wrapper has no fence; or the wrapper drops its arguments. */
	if (rc == 0 && !dir_exists(folder) && command_links(suite->setup->command) != LINKS_GTEST) {
		suite->takes_flags = !suite->takes_flags;
		rc = run_list(suite, folder, output, &wait_status, err);
	}
	/* A leak check or a crash at exit spoils the status but not the list; the run shows it. */
	if (rc == 0 && !read_lists(suite, folder, listing))
		rc = explain_no_list(suite, output, wait_status, err);
	tree_remove(folder);
	free(folder);
	return rc;
}
