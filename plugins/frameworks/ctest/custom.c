/* CTestCustom.cmake: the commands around the tests, and the variables that it sets. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "base/proctree.h"

#include <unistd.h>

enum {
	FILE_LIMIT = 16 << 20
};

/*
 * The file is a program, so CTest evaluates it. Some versions run its commands whenever they list,
 * so this also makes a folder to list from, with the same tests and no commands.
 */
static const char script[] =
	"set(CTEST_RUN_CURRENT_SCRIPT 0)\n"
	"set(culprit_folder \"${CMAKE_CURRENT_LIST_DIR}\")\n"
	"set(culprit_build \"$ENV{CULPRIT_BUILD_DIR}\")\n"
	"unset(ENV{CULPRIT_BUILD_DIR})\n"
	"execute_process(COMMAND /usr/bin/env -0 OUTPUT_FILE \"${culprit_folder}/before\")\n"
	"ctest_read_custom_files(\"${culprit_build}\")\n"
	"execute_process(COMMAND /usr/bin/env -0 OUTPUT_FILE \"${culprit_folder}/after\")\n"
	"foreach(step PRE POST)\n"
	"  file(WRITE \"${culprit_folder}/${step}\" \"\")\n"
	"  foreach(line ${CTEST_CUSTOM_${step}_TEST})\n"
	"    file(APPEND \"${culprit_folder}/${step}\" \"${line}\x1f\")\n"
	"  endforeach()\n"
	"endforeach()\n"
	"file(WRITE \"${culprit_folder}/CTestCustom.cmake\"\n"
	"  \"set(CTEST_CUSTOM_TESTS_IGNORE [====[${CTEST_CUSTOM_TESTS_IGNORE}]====])\")\n"
	"file(WRITE \"${culprit_folder}/CTestTestfile.cmake\"\n"
	"  \"subdirs([====[${culprit_build}]====])\")\n";

static bool has_file(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	bool found = file_exists(path);

	free(path);
	return found;
}

bool ctest_has_custom_file(const char *folder)
{
	return has_file(folder, "CTestCustom.cmake") || has_file(folder, "CTestCustom.ctest");
}

static void read_list(const char *folder, const char *name, char separator, struct strvec *list)
{
	char *path = path_join(folder, name);
	struct buf text = {0};
	struct span rest, item;

	file_read(path, FILE_LIMIT, &text, NULL);
	rest = buf_span(&text);
	while (span_split(&rest, separator, &item))
		strvec_push_owned(list, span_dup(item));
	buf_release(&text);
	free(path);
}

static void read_results(struct ctest_options *options, const char *folder)
{
	struct strvec before = {0}, after = {0};

	read_list(folder, "PRE", '\x1f', &options->custom.pre_test);
	read_list(folder, "POST", '\x1f', &options->custom.post_test);
	read_list(folder, "before", '\0', &before);
	read_list(folder, "after", '\0', &after);
	env_difference(&before, &after, &options->custom.env);
	strvec_push_array(&options->env, options->custom.env.items);
	strvec_release(&before);
	strvec_release(&after);
}

/* As CTest's own children get it, with no words yet. */
static void base_command(const struct ctest_options *options, const struct suite_setup *setup,
			 struct command *command)
{
	command_copy(command, setup->command);
	strvec_release(&command->argv);
	string_replace(&command->cwd, xstrdup(options->build_dir));
	env_apply(&command->env, &options->env);
}

static int evaluate(const struct ctest_options *options, const struct suite_setup *setup,
		    const char *folder, struct buf *output, struct error *err)
{
	char *program = command_find_program(setup->command, err);
	char *path = path_join(folder, "read.cmake");
	struct command command;
	int wait_status, rc = -1;

	base_command(options, setup, &command);
	strvec_push_each(&command.argv, program, "-S", path);
	env_set(&command.env, "CULPRIT_BUILD_DIR", options->build_dir);
	if (program && dir_create(folder, err) == 0 && file_write(path, span_of(script), err) == 0)
		rc = listing_run(setup, &command, output, &wait_status, err);
	if (rc == 0 && !has_file(folder, "CTestTestfile.cmake"))
		rc = error_set(err, ERR_SYSTEM, "ctest cannot read CTestCustom.cmake in %s",
			       options->build_dir);
	command_release(&command);
	free(program);
	free(path);
	return rc;
}

static int list_from(struct ctest_options *options, const char *folder, struct error *err)
{
	static const char file_flags[] =
		" -I --tests-information --tests-from-file --exclude-from-file ";
	struct strvec *words = &options->selecting;
	char *records = path_join(options->build_dir, "Testing");
	char *link = path_join(folder, "Testing");
	int rc;

	for (size_t i = 1; i < words->len; i++)
		if (word_is_among(span_of(words->items[i - 1]), file_flags) &&
		    has_file(options->build_dir, words->items[i]))
			string_replace(&words->items[i],
				       path_join(options->build_dir, words->items[i]));
	strvec_push(words, "--overwrite");
	strvec_pushf(words, "BuildDirectory=%s", folder);
	/* So that CTest still finds its records, and starts a dashboard's files beside them. */
	dir_create(records, NULL);
	rc = symlink(records, link) == 0 ? 0 : error_errno(err, "cannot make the link %s", link);
	free(records);
	free(link);
	return rc;
}

int ctest_custom_read(struct ctest_options *options, const struct suite_setup *setup,
		      struct buf *output, struct error *err)
{
	char *folder;
	int rc;

	if (!ctest_has_custom_file(options->build_dir))
		return 0;
	folder = path_join(setup->scratch, "ctest-custom");
	rc = evaluate(options, setup, folder, output, err);
	if (rc == 0) {
		buf_truncate(output, 0);
		read_results(options, folder);
	}
	if (options->custom.pre_test.len > 0 || options->custom.post_test.len > 0)
		rc = list_from(options, folder, err);
	free(folder);
	return rc;
}

/* CTest uses no shell. A quote counts only at the start of a word, and has no escapes inside. */
static void split_words(const char *line, struct strvec *words)
{
	while (*(line += strspn(line, " \t"))) {
		struct buf word = {0};

		if (*line == '"' || *line == '\'') {
			const char *end = strchrnul(line + 1, *line);

			buf_append(&word, line + 1, (size_t)(end - line - 1));
			line = *end ? end + 1 : end;
		} else {
			for (; *line && *line != ' ' && *line != '\t'; line++) {
				line += *line == '\\' && line[1];
				buf_putc(&word, *line);
			}
		}
		strvec_push_owned(words, buf_detach(&word));
	}
}

static int run_line(const struct ctest_suite *suite, const char *line, bool before_tests,
		    struct buf *output, struct error *err)
{
	const struct suite_setup *setup = suite->setup;
	struct command_result result;
	struct command command;
	struct buf how = {0};
	int rc;

	base_command(&suite->options, setup, &command);
	split_words(line, &command.argv);
	if (command.argv.len == 0)
		rc = error_set(err, ERR_SYSTEM, "it is empty");
	else if (before_tests)
		rc = setup->run_set_up(setup->runner, &command, output, &result, err);
	else
		rc = command_run(&command, &(struct command_options){0}, output, &result, err);
	if (rc == 0 && !command_succeeded(&result)) {
		wait_status_describe(&how, result.wait_status);
		rc = error_set(err, ERR_SYSTEM, "it ended with %s", buf_string(&how));
	}
	command_release(&command);
	buf_release(&how);
	return rc == 0 ? 0
		       : error_context(err, "CTest's %s-test command `%s` failed",
				       before_tests ? "pre" : "post", line);
}

/* It exists while the post-test commands are due. They may be run from a copy of this process. */
static char *reminder_path(const struct ctest_suite *suite)
{
	return path_join(suite->setup->scratch, "ctest-post-test-due");
}

int ctest_run_pre_test(const struct ctest_suite *suite, struct buf *output, struct error *err)
{
	char *reminder;
	int rc = 0;

	VEC_EACH (line, &suite->options.custom.pre_test)
		if (run_line(suite, *line, true, output, err) != 0) {
			err->kind = ERR_SYSTEM;
			return -1;
		}
	buf_truncate(output, 0);
	reminder = reminder_path(suite);
	if (suite->options.custom.post_test.len > 0)
		rc = file_write(reminder, span_of(""), err);
	free(reminder);
	return rc;
}

int ctest_run_post_test(const struct ctest_suite *suite, struct buf *output, struct error *err)
{
	char *reminder = reminder_path(suite);
	bool due = remove(reminder) == 0;

	free(reminder);
	for (size_t i = 0; due && i < suite->options.custom.post_test.len; i++)
		if (run_line(suite, suite->options.custom.post_test.items[i], false, output, err))
			return -1;
	return 0;
}
