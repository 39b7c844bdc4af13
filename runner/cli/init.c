#include "frameworks/detect/project.h"

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/history_common.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_NAMES_SHOWN = 6
};

struct init_options {
	bool print;
};

static const char build_comment[] =
	"  // Builds the suites from the root of a fresh checkout, so that a failed test can be "
	"tried\n"
	"  // on trunk too. Give it the options that your own build has.\n";

static const char optional_keys[] =
	"\n"
	"  // Seconds for each test.\n"
	"  // \"timeout\": 300,\n"
	"\n"
	"  // More workers while they help, for tests that can run side by side.\n"
	"  // \"jobs\": \"auto\",\n"
	"\n"
	"  // Tests that still run, but do not block.\n"
	"  // \"quarantine\": [{ \"test\": \"Reduce.*\", \"reason\": \"races on small GPUs\" }],\n";

static void put_member(struct buf *out, const char *before, const char *text)
{
	buf_puts(out, before);
	json_put_string(out, span_of(text));
}

static void put_suite(struct buf *out, const struct found_suite *suite)
{
	buf_puts(out, "    // ");
	text_clean_name(out, span_of(suite->reason));
	put_member(out, "\n    { \"name\": ", suite->name);
	if (suite->directory)
		put_member(out, ", \"directory\": ", suite->directory);
	VEC_EACH (word, &suite->command)
		put_member(out, word == suite->command.items ? ", \"command\": [" : ", ", *word);
	buf_puts(out, "] },\n");
}

static void put_names(struct buf *out, const char *prefix, const char *title,
		      const struct strvec *names, size_t most)
{
	if (!names->len)
		return;
	buf_printf(out, "%s%s: ", prefix, title);
	for (size_t at = 0; at < MIN(names->len, most); at++) {
		buf_puts(out, at ? ", " : "");
		text_clean_name(out, span_of(names->items[at]));
	}
	if (names->len > most)
		buf_printf(out, " and %zu more, listed in the file", names->len - most);
	buf_putc(out, '\n');
}

static void put_left_out(struct buf *out, const char *prefix, const struct project *project,
			 size_t most)
{
	put_names(out, prefix, "Left out of \"build\", since they may hold secrets",
		  &project->secret_options, SIZE_MAX);
	put_names(out, prefix, "Left out of \"build\", with unknown defaults; add any that you set",
		  &project->unclear_options, most);
}

/* Nothing shows whether a Python project has compiled parts, so no build is guessed for it. */
static void put_build(struct buf *out, const struct project *project)
{
	buf_printf(out, "\n%s", build_comment);
	put_left_out(out, "  // ", project, SIZE_MAX);
	if (project->build)
		put_member(out, "  \"build\": ", project->build);
	else
		buf_puts(out, "  // A Python suite with nothing to build needs none.\n"
			      "  // \"build\": \"make\"");
	buf_puts(out, ",\n");
}

static void put_configuration(struct buf *out, const struct project *project)
{
	buf_printf(out,
		   "// Comments and trailing commas are allowed. culprit doctor checks this file.\n"
		   "{\n  \"version\": %d,\n\n"
		   "  // What culprit run runs when it is given no command.\n",
		   CONFIG_VERSION);
	if (project->suites.len) {
		buf_puts(out, "  \"suites\": [\n");
		VEC_EACH (suite, &project->suites)
			put_suite(out, suite);
		buf_puts(out, "  ],\n");
	} else {
		buf_puts(out, "  // \"suites\": [{ \"name\": \"unit\", \"command\": "
			      "[\"./unit_tests\"] }],\n");
	}
	put_build(out, project);
	buf_printf(out, "%s}\n", optional_keys);
}

static int write_new_file(const char *path, struct span text, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	int rc;

	if (fd < 0 && errno == EEXIST)
		return error_set(
			err, ERR_USAGE,
			"%s exists already; culprit init --print shows what it would write", path);
	if (fd < 0)
		return error_errno(err, "cannot create %s", path);
	rc = fd_write_all(fd, text);
	if (close(fd) == 0 && rc == 0)
		return 0;
	error_format_errno(err, "cannot write %s", path);
	unlink(path);
	return -1;
}

static void announce(const char *path, const struct project *project)
{
	struct buf text = {0};

	buf_printf(&text, "Wrote %s\n", path);
	VEC_EACH (suite, &project->suites) {
		buf_printf(&text, "  %s: ", suite->name);
		shell_join(&text, &suite->command);
		buf_putc(&text, '\n');
	}
	put_left_out(&text, "", project, MOST_NAMES_SHOWN);
	buf_puts(&text,
		 project->suites.len
			 ? "Look it over, then: culprit run\n"
			 : "No suite was found. Add one to the file, or build the tests, remove "
			   "the file and try again.\n");
	history_print(&text);
	buf_release(&text);
}

static int init_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct init_options *options = raw;
	struct checkout checkout = {0};
	struct project project = {0};
	struct buf text = {0};
	char *root, *path;
	int rc = 0;

	if (operands->words.len || operands->command.len)
		return error_set(err, ERR_USAGE, "init takes no argument; run it in the project");
	root = path_absolute(checkout_find(&checkout, ".") ? checkout.root : ".");
	path = path_join(root, CONFIG_NAME);
	project_examine(&project, root);
	put_configuration(&text, &project);
	if (options->print)
		fputs(buf_string(&text), stdout);
	else if ((rc = write_new_file(path, buf_span(&text), err)) == 0)
		announce(path, &project);
	buf_release(&text);
	project_release(&project);
	checkout_release(&checkout);
	free(path);
	free(root);
	return rc;
}

const struct cli_command init_command = {
	.name = "init",
	.summary = "write a starting culprit.json",
	.usage = "[--print]",
	.description =
		"Writes a commented culprit.json at the root of the repository, or else in this "
		"folder. Its suites come from CMake's test presets and build folders, from "
		"pytest's "
		"settings and Python test files, and from programs built with GoogleTest, Catch2 "
		"or "
		"doctest. It runs none of them, and exits with 2 if the file exists.",
	.examples = "culprit init\n"
		    "culprit init --print",
	.options = (const struct cli_option[]){{"print", 0, OPTION_FLAG,
						offsetof(struct init_options, print), NULL,
						"print it instead of writing the file", NULL},
					       {0}},
	.options_size = sizeof(struct init_options),
	.main = init_main,
};
