#include "support/unit.h"

#include "base/files.h"
#include "base/secrets.h"
#include "config/config.h"

#include <unistd.h>

static struct config parse(const char *text)
{
	struct config config;
	struct error err = {0};

	if (config_parse(&config, span_of(text), "/project/culprit.json", &err))
		fail_msg("%s", err.message);
	return config;
}

static void assert_refused(struct span text, const char *message)
{
	struct config config;
	struct error err = {0};

	assert_int_equal(config_parse(&config, text, "c.json", &err), -1);
	assert_int_equal(err.kind, ERR_USAGE);
	assert_contains(err.message, message);
}

static void assert_words(const struct strvec *words, const char *expected)
{
	struct buf joined = {0};

	strvec_join(words, "|", &joined);
	assert_string_equal(buf_string(&joined), expected);
	buf_release(&joined);
}

static void every_key_reaches_its_field(void **state)
{
	struct config config = parse(
		"// about\n{\"version\": 1, \"$schema\": \"s\", /* block, */ \"suites\": [{"
		"\"name\": \"u\", \"command\": [\"./t\", \"\"], \"directory\": \"a/../b\","
		"\"env\": {\"A\": \"x // y\", \"N\": 4, \"GONE\": null,}, \"framework\": \"gtest\","
		"\"timeout\": 1.5, \"jobs\": \"auto\", \"gpus\": 2, \"whole_gpu\": true,"
		"\"fork\": false, \"precompile\": \"p\", \"junit\": \"*.xml\", \"rerun\": \"r\","
		"\"tests\": [{\"match\": \"m*\", \"poisons_context\": true},],},"
		"{\"name\": \"v\", \"command\": \"x\"}], \"history\": \"h.db\", \"reruns\": false,"
		"\"jobs\": 3, \"quarantine\": [{\"test\": \"t\", \"reason\": \"r\","
		"\"expires\": \"2028-02-29\"}], \"stacks\": [{}], // last\n}");
	const struct suite_config *suite = &config.suites.items[0];

	assert_words(&suite->command, "./t|");
	assert_words(&suite->env, "A=x // y|N=4|GONE");
	assert_words(&suite->junit, "*.xml");
	assert_string_equal(suite->directory, "/project/b");
	assert_string_equal(config.suites.items[1].directory, "/project");
	assert_true(suite->timeout == 1.5 && suite->jobs == JOBS_AUTO && suite->gpus == 2);
	assert_true(suite->whole_gpu && suite->no_fork && suite->tests.items[0].poisons_context);
	assert_string_equal(config.history, "/project/h.db");
	assert_true(config.no_reruns && config.jobs == 3);
	assert_true(config.grace == 2 && config.history_window == 100);
	assert_string_equal(config.quarantine.items[0].expires, "2028-02-29");
	assert_int_equal(json_array_size(config.stacks), 1);
	config_release(&config);
}

static void a_shell_is_used_only_where_needed(void **state)
{
	static const char *const cases[][2] = {
		{" pytest  -k 'a or b*' --x=\\\"c d\\\"e ''", "pytest|-k|a or b*|--x=c de|"},
		{"make && ./t", "sh|-c|make && ./t"},
		{"A=1 ./t", "sh|-c|A=1 ./t"},
		{"./t \\\"$X\\\"", "sh|-c|./t \"$X\""},
		{"pytest test_*.py", "sh|-c|pytest test_*.py"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *text = xasprintf("{\"suites\":[{\"name\":\"s\",\"command\":\"%s\"}]}",
				       cases[i][0]);
		struct config config = parse(text);

		assert_words(&config.suites.items[0].command, cases[i][1]);
		config_release(&config);
		free(text);
	}
}

static void errors_name_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{"{\n\"jobs\": 1,\n\"timout\": 1}",
		 "c.json:3: unknown key \"timout\"; did you mean \"timeout\"?"},
		{"{\r\n/* a\r\nb */\"reruns\": true,\r\"jobs\": true}",
		 "c.json:4: \"jobs\" is true"},
		{"{\"tests\": [{\"match\": \"a\"},\n[], {}]}",
		 "c.json:2: a test rule must be an object"},
		{"{\"env\": {}, \"tests\": [],\n\"api_url\": \"x\"}",
		 "c.json:2: unknown key \"api_url\"; where to post"},
		{"{\"jobs\": 1,\n\"jobs\": 2}", "c.json:2: duplicate object key"},
		{"{\"jobs\": 1\n\"base\": \"b\"}", "is a comma missing"},
		{"{\"tests\": [,]}", "c.json:1:"},
		{"{\n\"base\": \"b}\n", "c.json:2: this string is not closed"},
		{"{}\n/* open", "c.json:2: this comment is never closed"},
		{"{base: 1}", "double quotes"},
		{"{\"base\": \"a\\.b\"}", "write a backslash as"},
		{"{'base': 1}", "double quotes"},
		{" // nothing\n", "is empty"},
		{"[]", "must be an object"},
		{"{\"later\": 1,\n\"version\": 2}", "c.json:2: \"version\" is 2"},
		{"{\"suites\": [\n{\"name\": \"a\"}]}", "c.json:2: a suite needs \"command\""},
		{"{\"suites\": [{\"name\": \"a\", \"command\": \"x 'y\"}]}", "never closed"},
		{"{\"suites\": [{\"name\": \"a\", \"command\": \"x\"},\n{\"name\": \"a\", "
		 "\"command\": \"y\"}]}",
		 "c.json:2: line 1 already names a suite \"a\""},
		{"{\"quarantine\": [{\"test\": \"t\"}]}", "needs \"reason\""},
		{"{\"quarantine\": [{\"reason\": \"r\"}]}", "needs \"test\" or \"suite\""},
		{"{\"quarantine\": [{\"expires\": \"2027-02-30\"}]}", "YYYY-MM-DD"},
		{"{\"env\": {\"A\": true}}", "\"A\" is true"},
		{"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "limit of 32 levels"},
	};
	struct span huge = {xcalloc(5 << 20, 1), 5 << 20};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(span_of(cases[i][0]), cases[i][1]);
	assert_refused(huge, "limit of 4 MiB");
	free((char *)huge.data);
}

static void any_encoding_reads_alike(void **state)
{
	static const char latin[] = "{\r\n\"variant\": \"caf\xe9\"\r\n}\r\n";
	struct buf files[3] = {0};

	buf_puts(&files[0], latin);
	buf_puts(&files[1], "\xef\xbb\xbf{\xc2\xa0\"variant\": \"caf\xc3\xa9\"}");
	buf_puts(&files[2], "\xff\xfe");
	for (const char *at = latin; *at; at++)
		buf_append(&files[2], (char[]){*at, 0}, 2);
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		struct config config;

		assert_int_equal(config_parse(&config, buf_span(&files[i]), "c.json", NULL), 0);
		assert_string_equal(config.variant, "caf\xc3\xa9");
		config_release(&config);
		buf_release(&files[i]);
	}
}

static void the_description_is_a_configuration_without_secrets(void **state)
{
	struct config config = parse("{\"env\": {\"API_KEY\": \"abc\", \"B\": null}, \"reruns\": "
				     "false, \"build\": \"make hunter22\", \"jobs\": \"auto\"}");
	char *text;

	secrets_add("hunter22");
	text = config_describe(&config);
	secrets_forget();
	assert_string_equal(text, "{\"version\":1,\"env\":{\"API_KEY\":\"***\",\"B\":null},"
				  "\"build\":\"make ***\",\"jobs\":\"auto\",\"grace\":2.0,"
				  "\"reruns\":false,\"history_window\":100}");
	config_release(&config);
	config = parse(text);
	config_release(&config);
	free(text);
}

static bool finds_a_file(void)
{
	struct config config;
	bool found;

	assert_int_equal(config_load(&config, NULL, NULL), 0);
	found = config.path != NULL;
	assert_int_equal(config.jobs, found ? 7 : 0);
	config_release(&config);
	return found;
}

static void the_search_stays_inside_the_repository(void **state)
{
	char *top = temporary_folder();

	assert_int_equal(chdir(top) | dir_create("a/b", NULL), 0);
	assert_int_equal(file_write(CONFIG_NAME, span_of("{\"jobs\": 7}"), NULL), 0);
	assert_true(finds_a_file());
	assert_int_equal(chdir("a/b"), 0);
	assert_false(finds_a_file());
	assert_int_equal(dir_create("../../.git", NULL), 0);
	assert_true(finds_a_file());
	assert_int_equal(file_write("../.git", span_of("gitdir: elsewhere"), NULL), 0);
	assert_false(finds_a_file());
	tree_remove(top);
	free(top);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_reaches_its_field),
		cmocka_unit_test(a_shell_is_used_only_where_needed),
		cmocka_unit_test(errors_name_the_line_and_the_cause),
		cmocka_unit_test(any_encoding_reads_alike),
		cmocka_unit_test(the_description_is_a_configuration_without_secrets),
		cmocka_unit_test(the_search_stays_inside_the_repository),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
