#include "cli/commands.h"

#include "base/text.h"
#include "cli/suites.h"

struct list_options {
	struct suite_options suites;
	struct filter_options filters;
	bool json;
};

static const struct cli_option list_option_table[] = {
	SUITE_OPTIONS(offsetof(struct list_options, suites)),
	FILTER_OPTIONS(offsetof(struct list_options, filters)),
	{"json", 0, OPTION_FLAG, offsetof(struct list_options, json), NULL,
	 "print one JSON object a line: suite, name, file, line"},
	{0},
};

static void describe_as_json(struct buf *line, const char *suite, const struct test *test)
{
	buf_puts(line, "{\"suite\":");
	json_put_string(line, span_of(suite));
	json_put_key(line, "name");
	json_put_string(line, span_of(test->name));
	if (test->file) {
		json_put_key(line, "file");
		json_put_string(line, span_of(test->file));
	}
	if (test->line)
		buf_printf(line, ",\"line\":%d", test->line);
	buf_putc(line, '}');
}

/* Gives 1 when part of a suite could not be listed. */
static int print_tests(const struct run *run, bool json)
{
	struct buf line = {0};
	int status = 0;

	VEC_EACH (each, &run->tests) {
		const struct test *test = *each;
		const char *suite = run->suites.items[test->suite].name;

		buf_truncate(&line, 0);
		if (test->scope != SCOPE_TEST) {
			console_warn("%s: %s: %s", suite, test->name,
				     test->attempts ? test->attempts->cause->message : "failed");
			status = 1;
			continue;
		}
		if (json) {
			describe_as_json(&line, suite, test);
		} else {
			if (run->suites.len > 1)
				buf_printf(&line, "%s\t", suite);
			text_disarm_for_ci(&line, span_of(test->name));
		}
		puts(buf_string(&line));
	}
	VEC_EACH (suite, &run->suites)
		if (string_equals(suite->framework, "command"))
			console_warn(
				"%s is listed as one test: only a run shows which suites it starts",
				suite->name);
	buf_release(&line);
	return status;
}

static int list_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct list_options *options = raw;
	struct invocation invocation = {0};
	struct session *session = NULL;
	struct results results = {0};
	int status = -1;

	if (invocation_open(&invocation, &options->suites, &operands->command, err) == 0 &&
	    invocation_filter(&invocation, &options->filters, err) == 0) {
		invocation.session.lists = true;
		if (session_new(&session, &invocation.session, err) == 0 &&
		    session_list(session, &results, err) == 0)
			status = print_tests(results.runs.items[0], options->json);
	}
	session_free(session);
	results_release(&results);
	invocation_release(&invocation);
	return status;
}

const struct cli_command list_command = {
	.name = "list",
	.summary = "print the tests that a run would select",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.description =
		"Prints the name of each selected test, after its suite when there are several. "
		"Exits with 1 when part of a suite could not be collected.",
	.examples = "culprit list -- python -m pytest tests/\n"
		    "culprit list --shard 2/4 --filter '*gemm*'",
	.options = list_option_table,
	.takes_only_command = true,
	.options_size = sizeof(struct list_options),
	.main = list_main,
};
