#include "support/unit.h"

#include "base/files.h"
#include "frameworks/python.h"

#define MAIN "if __name__ == '__main__':\n"

static struct command command_of(const char *line, const char *cwd)
{
	struct command command = {.cwd = xstrdup(cwd)};
	struct span rest = span_of(line), word;

	while (span_split(&rest, ' ', &word))
		strvec_push_owned(&command.argv, span_dup(word));
	return command;
}

static bool recognises(const struct framework *framework, const char *line, const char *cwd)
{
	struct command command = command_of(line, cwd);
	bool recognised = framework->recognises(&command);

	command_release(&command);
	return recognised;
}

static void assert_words(struct command *command, const char *expected)
{
	struct buf line = {0};

	strvec_join(&command->argv, " ", &line);
	assert_string_equal(buf_string(&line), expected);
	buf_release(&line);
	command_release(command);
}

static void pytest_is_known_however_it_is_started(void **state)
{
	static const char *const known[] = {
		"pytest",
		".venv/bin/pytest -k x",
		"python3.12 -m pytest tests",
		"python -X dev -W error -um pytest",
		"python -mpytest",
		"env A=1 python /usr/bin/pytest",
		"uv run pytest",
		"coverage run --branch -m pytest",
	};
	static const char *const others[] = {
		"python",
		"python -m",
		"python tool.py -m pytest",
		"python -c pytest",
		"python-config pytest",
		"sh -c pytest",
		"python -W pytest",
		"env",
	};

	for (size_t at = 0; at < COUNT_OF(known); at++)
		assert_true(recognises(&pytest_framework, known[at], "/"));
	for (size_t at = 0; at < COUNT_OF(others); at++)
		assert_false(recognises(&pytest_framework, others[at], "/"));
}

static bool script_is_recognised(const char *source, const char *line)
{
	char *folder = temporary_folder(), *path = path_join(folder, "t.py");
	bool recognised;

	assert_int_equal(file_write(path, span_of(source), NULL), 0);
	recognised = recognises(&unittest_framework, line, folder);
	tree_remove(folder);
	free(path);
	free(folder);
	return recognised;
}

static void only_scripts_that_call_unittest_are_its_own(void **state)
{
	static const char *const known[] = {
		"import unittest\n" MAIN "    unittest.main()\n",
		"\xef\xbb\xbfimport os, unittest\r\nif __name__ == \"__main__\": "
		"unittest.main()\r\n",
		"from unittest import TestCase, main\nmain(verbosity=2)",
		"from absl.testing import absltest\n" MAIN "  # why\n\n  absltest.main()\n",
		"from torch.testing._internal.common_utils import (\n    run_tests,\n)\n" MAIN
		"    if HAS_GPU:\n        run_tests()\n",
	};
	static const char *const others[] = {
		"",
		"import unittest\n# unittest.main()\n",
		"import unittest\n'''\nunittest.main()\n'''\n",
		"import unittest\ndef later():\n    unittest.main()\n",
		"from unittest import mock\ndef main():\n    pass\n" MAIN "    main()\n",
		"from unittest import mock\nfrom tool import main\n" MAIN "    main()\n",
		"from mine import run_tests\n" MAIN "    run_tests()\n",
	};

	for (size_t at = 0; at < COUNT_OF(known); at++)
		assert_true(script_is_recognised(known[at], "python t.py -v"));
	for (size_t at = 0; at < COUNT_OF(others); at++)
		assert_false(script_is_recognised(others[at], "python t.py"));
	assert_false(script_is_recognised(known[4], "python t.py --subprocess"));
	assert_false(script_is_recognised(known[0], "python missing.py"));
	assert_true(script_is_recognised("", "python -m unittest discover"));
}

static void check_start(const char *line, const char *expected)
{
	struct command command = command_of(line, "/");
	struct suite_setup setup = {.command = &command, .agents = "/a"};
	void *process;

	assert_int_equal(unittest_framework.start(&process, &setup, NULL, &command, NULL, NULL), 0);
	assert_words(&command, expected);
}

static void the_launcher_goes_after_the_interpreters_options(void **state)
{
	check_start("python -X dev t.py -v", "python -X dev /a/python/launch_unittest.py t.py -v");
	check_start("python -m unittest", "python /a/python/launch_unittest.py -m unittest");
	check_start("python -Bmunittest x", "python -B /a/python/launch_unittest.py -m unittest x");
}

static void a_plain_unittest_command_names_just_the_tests(void **state)
{
	struct listed_test tests[] = {{.name = "__main__.A.test_1 (2, 3)"},
				      {.name = "test_a.A.test_2"}};
	struct listing listing = {.tests = {tests, 2, 2}};
	struct command script = command_of("python t.py -v -k x B", "/");
	struct command module = command_of("python -m unittest discover -s tests -v", "/");

	unittest_framework.plain_command(NULL, &listing, &(struct intvec){(int[]){0}, 1, 1},
					 &script);
	assert_words(&script, "python t.py -v A.test_1");
	unittest_framework.plain_command(NULL, &listing, &(struct intvec){(int[]){1}, 1, 1},
					 &module);
	assert_string_equal(env_get(&module.env, "PYTHONPATH"), "tests");
	assert_words(&module, "python -m unittest -v test_a.A.test_2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pytest_is_known_however_it_is_started),
		cmocka_unit_test(only_scripts_that_call_unittest_are_its_own),
		cmocka_unit_test(the_launcher_goes_after_the_interpreters_options),
		cmocka_unit_test(a_plain_unittest_command_names_just_the_tests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
