/* unittest: recognises its commands and scripts, and starts them inside the agent. */
#include "base/files.h"
#include "frameworks/python.h"

#include <limits.h>

enum {
	LARGEST_SCRIPT = 64 << 20
};

/* A statement that hands a script to unittest, provided that the script imports `from`. */
static const struct entry_point {
	const char *call, *from;
	const char
		*naming; /* what that import must also name, for a call that any script may have */
} entry_points[] = {
	{"unittest.main(", "unittest", ""},
	{"main(", "from unittest import", " main"},
	{"absltest.main(", "absl", ""},
	{"googletest.main(", "tensorflow", ""},
	{"tf.test.main(", "tensorflow", ""},
	{"test.main(", "tensorflow.python.platform", ""},
	{"run_tests(", "torch.testing._internal", ""},
	{"common_utils.run_tests(", "torch.testing._internal", ""},
	{"common.run_tests(", "torch.testing._internal", ""},
	{"run_tests(", "torch._dynamo.test_case", ""},
	{"run_tests(", "torch._inductor.test_case", ""},
	{"torch._dynamo.test_case.run_tests(", "torch._dynamo", ""},
};

struct script_scan {
	bool calls[COUNT_OF(entry_points)], imports[COUNT_OF(entry_points)];
	bool defines[COUNT_OF(entry_points)];
	bool in_main;      /* under `if __name__ == "__main__":` */
	const char *quote; /* the triple quote that is open */
};

static void track_triple_quotes(struct script_scan *scan, struct span line)
{
	while (line.len) {
		if (scan->quote) {
			if (span_take(&line, scan->quote))
				scan->quote = NULL;
			else
				line = span_from(line, 1);
		} else if (span_take(&line, "\"\"\"")) {
			scan->quote = "\"\"\"";
		} else if (span_take(&line, "'''")) {
			scan->quote = "'''";
		} else {
			line = span_from(line, line.data[0] == '#' ? line.len : 1);
		}
	}
}

static void scan_statement(struct script_scan *scan, struct span line)
{
	struct span code = span_trim(line), defined = code;
	bool top_level = code.data == line.data;
	bool imports = span_starts(code, "import ") || span_starts(code, "from ");
	bool defines = span_take(&defined, "def ");

	if (!code.len || code.data[0] == '#')
		return;
	if (top_level)
		scan->in_main = span_starts(code, "if") && span_find(code, "__main__");
	if (top_level && scan->in_main && span_find(code, ":"))
		code = span_trim(span_from(code, (size_t)(span_find(code, ":") - code.data) + 1));
	span_take(&code, "sys.exit(");
	for (size_t at = 0; at < COUNT_OF(entry_points); at++) {
		const struct entry_point *entry = &entry_points[at];

		scan->imports[at] |= imports && span_find(code, entry->from) &&
				     (!*entry->naming || span_find(code, entry->naming));
		scan->defines[at] |= defines && top_level && span_starts(defined, entry->call);
		scan->calls[at] |= (top_level || scan->in_main) && span_starts(code, entry->call);
	}
}

static bool calls_unittest(struct span source)
{
	struct script_scan scan = {0};
	struct span line;

	span_take(&source, "\xef\xbb\xbf");
	while (span_split(&source, '\n', &line)) {
		if (!scan.quote)
			scan_statement(&scan, line);
		track_triple_quotes(&scan, line);
	}
	for (size_t at = 0; at < COUNT_OF(entry_points); at++)
		if (scan.calls[at] && scan.imports[at] && !scan.defines[at])
			return true;
	return false;
}

/* With these, PyTorch's run_tests() starts other processes or pytest, or repeats itself. */
static const char *flag_that_bypasses_unittest(const struct command *command)
{
	static const char *const flags[] = {"--use-pytest", "--subprocess", "--run-parallel",
					    "--repeat", "--discover-tests"};

	VEC_EACH (word, &command->argv)
		for (size_t at = 0; at < COUNT_OF(flags); at++)
			if (string_starts(*word, flags[at]))
				return flags[at];
	return NULL;
}

static bool unittest_recognises(const struct command *command)
{
	struct python_command python;
	struct buf source = {0};
	bool recognised;
	char *path;

	python_command_parse(&python, command);
	if (!python.script || flag_that_bypasses_unittest(command))
		return string_equals(python.module, "unittest");
	path = path_join(command->cwd, python.script);
	recognised = file_read(path, LARGEST_SCRIPT, &source, NULL) == 0 &&
		     calls_unittest(buf_span(&source));
	buf_release(&source);
	free(path);
	return recognised;
}

static int unittest_open(void **suite, const struct suite_setup *setup, struct listing *listing,
			 struct buf *output, struct error *err)
{
	struct python_command python;

	python_command_parse(&python, setup->command);
	if (!python.module && !python.script && !python_is_call(setup->command))
		return error_set(err, ERR_USAGE,
				 "the unittest framework needs a command like `python -m unittest` "
				 "or `python test_x.py`; for any other use --framework command");
	*suite = (void *)setup;
	return 0;
}

/* `python -um unittest -v` becomes `python -u LAUNCHER -m unittest -v`. */
static void insert_launcher(const struct suite_setup *setup, struct command *command)
{
	char *folder = python_agent_folder(setup);
	char *launcher = path_join(folder, "launch_unittest.py");
	struct strvec *argv = &command->argv;
	struct python_command python;
	size_t at;

	python_command_parse(&python, command);
	at = python.target;
	if (python.module) {
		char *word = xstrdup(argv->items[at]), *letter = strchr(word, 'm');

		strvec_remove(argv, at);
		if (letter[1])
			strvec_insert(argv, at, letter + 1);
		strvec_insert(argv, at, "-m");
		*letter = '\0';
		if (word[1])
			strvec_insert(argv, at++, word);
		free(word);
	}
	strvec_insert(argv, at, launcher);
	free(launcher);
	free(folder);
}

static int unittest_start(void **process, void *suite, const struct batch *batch,
			  struct command *command, struct sink *sink, struct error *err)
{
	const struct suite_setup *setup = suite;

	if (python_is_call(setup->command))
		python_load_driver_agent(setup->agents, &command->env);
	else
		insert_launcher(setup, command);
	env_set(&command->env, "CULPRIT_SCRATCH", setup->scratch);
	*process = suite;
	return 0;
}

/* A driver is told the results. Its copy has written the tests' names, one a line. */
static int unittest_conclude(void *suite, const struct first_result *results,
			     struct conclusion *conclusion, struct error *err)
{
	const struct suite_setup *setup = suite;
	char *path = path_join(setup->scratch, "names");
	struct buf names = {0};
	size_t count = 0;
	int rc = 0;

	if (file_read(path, INT_MAX, &names, NULL) == 0) {
		for (size_t at = 0; at < names.len; at++)
			count += names.data[at] == '\n';
		rc = python_write_results(setup, results, count, err);
	}
	buf_release(&names);
	free(path);
	return rc;
}

/* Keeps the switches among the words from `first` on, and drops what selects tests. */
static void drop_selection(struct strvec *argv, size_t first, bool is_script)
{
	static const char *const plain[] = {"-v", "--verbose", "-q",       "--quiet",
					    "-b", "--buffer",  "--locals", NULL};

	for (size_t at = first; at < argv->len;) {
		const char *word = argv->items[at];
		bool own_option = is_script && string_starts(word, "--");

		if (own_option || string_index(plain, word) >= 0)
			at++;
		else
			strvec_remove(argv, at);
	}
}

/* `discover` imports from its top-level folder, which named tests know nothing of. */
static const char *discovery_folder(const struct strvec *argv, size_t first)
{
	const char *start = NULL;

	if (first >= argv->len || !string_equals(argv->items[first], "discover"))
		return NULL;
	if (first + 1 < argv->len && argv->items[first + 1][0] != '-')
		start = argv->items[first + 1];
	for (size_t at = first + 1; at + 1 < argv->len; at++) {
		const char *word = argv->items[at];

		if (string_equals(word, "-t") || string_equals(word, "--top-level-directory"))
			return argv->items[at + 1];
		if (string_equals(word, "-s") || string_equals(word, "--start-directory"))
			start = argv->items[at + 1];
	}
	return start;
}

static void unittest_plain_command(void *suite, const struct listing *listing,
				   const struct intvec *tests, struct command *command)
{
	struct strvec *argv = &command->argv;
	struct python_command python;
	const char *folder;
	bool is_script;
	size_t first;

	if (python_is_call(command))
		return;
	python_command_parse(&python, command);
	is_script = !string_equals(python.module, "unittest");
	first = python.target + 1;
	first += python.module && python.module == argv->items[first];
	folder = is_script ? NULL : discovery_folder(argv, first);
	if (folder)
		env_add_path(&command->env, "PYTHONPATH", folder, true);
	drop_selection(argv, first, is_script);
	VEC_EACH (test, tests) {
		const char *name = listing->tests.items[*test].name;
		const char *local = string_after(name, "__main__.");

		name = local ? local : name;
		/* Abseil adds a test's parameters to its id, after a space. */
		strvec_push_owned(argv, xstrndup(name, strcspn(name, " ")));
	}
}

const struct framework unittest_framework = {
	.name = "unittest",
	.summary = {"Ran {total} tests in {seconds}s\n\nOK< (skipped={skipped})>\n",
		    "Ran {total} tests in {seconds}s\n\nFAILED (failures={failed}<, "
		    "skipped={skipped}>)\n",
		    true},
	.fed = true,
	.seed = "PYTHON_TEST_SEED",
	.recognises = unittest_recognises,
	.open = unittest_open,
	.close = python_suite_close,
	.start = unittest_start,
	.finish = python_process_finish,
	.conclude = unittest_conclude,
	.plain_command = unittest_plain_command,
};
