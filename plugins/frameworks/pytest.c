/* pytest: loads the agent as a plugin, and afterwards writes what the command asked for. */
#include "base/files.h"
#include "frameworks/native/native.h"
#include "frameworks/python.h"

#include <jansson.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLUGIN_OPTION "-p culprit_agent.pytest_plugin"

enum {
	FIRST_LIMIT_STATUS = 10, /* of pytest_replay.py */
	REPLAY_SECONDS = 1800,
};

struct pytest_suite {
	const struct suite_setup *setup;
	/* Read when the first command is made, since each failure needs one. */
	json_t *plan;
	VEC(long) offsets; /* of each test in the agent's list */
};

static bool is_pytest(const char *name)
{
	static const char *const names[] = {"pytest", "py.test", "pytest-3", "py.test-3", NULL};

	return name && string_index(names, path_name(name)) >= 0;
}

static bool is_measured_pytest(const struct python_command *python, const struct strvec *argv)
{
	if (!string_equals(python->program, "coverage") &&
	    !string_equals(python->module, "coverage") &&
	    !(python->script && string_equals(path_name(python->script), "coverage")))
		return false;
	for (size_t at = 1; at + 1 < argv->len; at++)
		if (string_equals(argv->items[at], "-m") && is_pytest(argv->items[at + 1]))
			return true;
	return false;
}

static bool pytest_recognises(const struct command *command)
{
	struct python_command python;

	python_command_parse(&python, command);
	return is_pytest(python.program) || is_pytest(python.module) || is_pytest(python.script) ||
	       is_measured_pytest(&python, &command->argv);
}

/* Through the environment, so that it also reaches a pytest behind a wrapper script. */
static void load_plugin(const struct suite_setup *setup, struct strvec *env)
{
	const char *given = env_get(env, "PYTEST_ADDOPTS");
	char *options = given && *given ? xasprintf(PLUGIN_OPTION " %s", given) : NULL;
	char *folder = python_agent_folder(setup);

	if (python_is_call(setup->command)) {
		python_load_driver_agent(setup->agents, env);
	} else {
		env_set(env, "PYTEST_ADDOPTS", options ? options : PLUGIN_OPTION);
		env_add_path(env, "PYTHONPATH", folder, false);
	}
	env_set(env, "CULPRIT_SCRATCH", setup->scratch);
	free(folder);
	free(options);
}

/* `env PYTHONPATH=src pytest` would drop the plugin, so such words move to the environment. */
static void absorb_assignments(struct command *command)
{
	struct strvec *argv = &command->argv, changes = {0};

	if (!string_equals(path_name(argv->items[0]), "env"))
		return;
	while (argv->len > 2 && argv->items[1][0] != '-' && strchr(argv->items[1], '=')) {
		strvec_push(&changes, argv->items[1]);
		strvec_remove(argv, 1);
	}
	env_apply(&command->env, &changes);
	strvec_release(&changes);
}

/* A copy of the suite's command that loads the plugin, for a job other than running tests. */
static void command_for_errand(struct command *command, const struct suite_setup *setup,
			       const char *variable, const char *path)
{
	command_copy(command, setup->command);
	if (!command->env.len)
		env_inherit(&command->env);
	absorb_assignments(command);
	load_plugin(setup, &command->env);
	env_set(&command->env, variable, path);
}

static int pytest_open(void **suite, const struct suite_setup *setup, struct listing *listing,
		       struct buf *output, struct error *err)
{
	static const char *const informative[] = {"--version", "-V", NULL};
	struct python_command python;

	python_command_parse(&python, setup->command);
	if (python.ignores_environment)
		return error_set(err, ERR_USAGE,
				 "python's %s cannot be honoured: it keeps culprit's plugin from "
				 "loading; drop it, or use --framework command",
				 python.ignores_environment);
	/* pytest answers these before it loads any plugin. */
	VEC_EACH (word, &setup->command->argv)
		if (string_index(informative, *word) >= 0 && !python_is_call(setup->command))
			return error_set(err, ERR_USAGE,
					 "pytest's %s cannot be honoured: it runs no tests", *word);
	*suite = xcalloc(1, sizeof(struct pytest_suite));
	((struct pytest_suite *)*suite)->setup = setup;
	return 0;
}

static void pytest_close(void *data)
{
	struct pytest_suite *suite = data;

	json_decref(suite->plan);
	VEC_RELEASE(&suite->offsets);
	free(suite);
}

static int pytest_start(void **process, void *suite, const struct batch *batch,
			struct command *command, struct sink *sink, struct error *err)
{
	*process = suite;
	absorb_assignments(command);
	load_plugin(((struct pytest_suite *)suite)->setup, &command->env);
	return 0;
}

/* What the agent wrote as it listed the tests; see pytest_records.py. NULL if it never did. */
static json_t *load_plan(const struct suite_setup *setup)
{
	char *path = path_join(setup->scratch, "plan.json");
	json_t *plan = json_load_file(path, 0, NULL);

	free(path);
	return plan;
}

/* The agent's list, read one test at a time since it may hold a million. */
struct test_reader {
	FILE *file;
	char *name, *argument;
	size_t name_size, argument_size;
};

static void test_reader_init(struct test_reader *reader, const struct suite_setup *setup)
{
	char *path = path_join(setup->scratch, "tests");

	*reader = (struct test_reader){.file = fopen(path, "re")};
	free(path);
}

static bool test_reader_next(struct test_reader *reader)
{
	return reader->file && getdelim(&reader->name, &reader->name_size, 0, reader->file) > 0 &&
	       getdelim(&reader->argument, &reader->argument_size, 0, reader->file) > 0;
}

static void test_reader_release(struct test_reader *reader)
{
	if (reader->file)
		fclose(reader->file);
	free(reader->name);
	free(reader->argument);
}

/* What --lf reads next time. As for pytest, a cache that cannot be written is no error. */
static void update_last_failed(const struct suite_setup *setup, json_t *plan,
			       const struct first_result *results, size_t count)
{
	const char *path = json_string_value(json_object_get(plan, "last_failed_path"));
	json_t *failed = json_object_get(plan, "last_failed");
	struct test_reader reader;
	char *folder, *text;

	if (!path || !*path || !json_is_object(failed))
		return;
	test_reader_init(&reader, setup);
	for (size_t at = 0; at < count && test_reader_next(&reader); at++) {
		enum ending ending = results[at].ending;

		if (ending_is_failure(ending))
			json_object_set_new(failed, reader.name, json_true());
		else if (ending == ENDING_PASSED || ending == ENDING_SKIPPED)
			json_object_del(failed, reader.name);
	}
	test_reader_release(&reader);
	if (!json_object_size(failed) && !file_exists(path))
		return;
	folder = path_parent(path);
	text = json_dumps(failed, JSON_INDENT(2));
	if (text && dir_create(folder, NULL) == 0)
		file_write(path, span_of(text), NULL);
	free(text);
	free(folder);
}

static int judge_replay(const struct command_result *result, struct conclusion *conclusion,
			struct error *err)
{
	static const struct {
		const char *check, *problem;
	} limits[] = {
		{"(coverage)", "coverage is below what --cov-fail-under requires"},
		{"(warnings)", "there are more warnings than --max-warnings allows"},
		{"(whole session)", "a hook fails the session, given the results of all workers"},
	};
	size_t limit = (size_t)(WEXITSTATUS(result->wait_status) - FIRST_LIMIT_STATUS);

	if (command_succeeded(result))
		return 0;
	if (WIFEXITED(result->wait_status) && limit < COUNT_OF(limits)) {
		conclusion->failed_check = limits[limit].check;
		return error_set(err, ERR_SYSTEM, "%s", limits[limit].problem);
	}
	return error_set(err, ERR_SYSTEM, "pytest could not write its result files");
}

/* Runs pytest once more, with no tests, for its plugins to write their files. */
static int replay(const struct suite_setup *setup, struct conclusion *conclusion, struct error *err)
{
	const struct command_options options = {.timeout = REPLAY_SECONDS};
	char *path = path_join(setup->scratch, "results");
	struct command_result result;
	struct command command = {0};
	int rc;

	command_for_errand(&command, setup, "CULPRIT_RESULTS", path);
	rc = command_run(&command, &options, &conclusion->output, &result, err);
	if (rc == 0)
		rc = judge_replay(&result, conclusion, err);
	command_release(&command);
	free(path);
	return rc;
}

static bool wants_replay(const struct suite_setup *setup, const json_t *plan)
{
	char *divided = path_join(setup->scratch, "divided");
	bool wanted =
		json_is_true(json_object_get(plan, "replay")) ||
		(json_is_true(json_object_get(plan, "replay_if_divided")) && file_exists(divided));

	free(divided);
	return wanted;
}

static int pytest_conclude(void *data, const struct first_result *results,
			   struct conclusion *conclusion, struct error *err)
{
	const struct suite_setup *suite = ((struct pytest_suite *)data)->setup;
	json_t *plan = load_plan(suite);
	size_t count = (size_t)json_integer_value(json_object_get(plan, "count"));
	bool replays = wants_replay(suite, plan);
	int rc = 0;

	update_last_failed(suite, plan, results, count);
	if (replays || json_is_true(json_object_get(plan, "retold")))
		rc = python_write_results(suite, results, count, err);
	if (replays && rc == 0)
		rc = replay(suite, conclusion, err);
	json_decref(plan);
	return rc;
}

/* The last one, since an option's value may be the same word, as in `--cov tests tests`. */
static void remove_last(struct strvec *argv, const char *word)
{
	for (size_t at = argv->len - 1; at > 0; at--) {
		if (string_equals(argv->items[at], word)) {
			strvec_remove(argv, at);
			return;
		}
	}
}

/* Adds the test after those that it depends on, each once. */
static void add_with_needs(struct intvec *tests, const json_t *all_needs, int test)
{
	char key[16];
	const json_t *needs;

	VEC_EACH (known, tests)
		if (*known == test)
			return;
	snprintf(key, sizeof(key), "%d", test);
	needs = json_object_get(all_needs, key);
	for (size_t at = 0; at < json_array_size(needs); at++) {
		json_int_t need = json_integer_value(json_array_get(needs, at));

		if (need >= 0 && need < test)
			add_with_needs(tests, all_needs, (int)need);
	}
	VEC_PUSH(tests, test);
}

static void prepare_commands(struct pytest_suite *suite)
{
	struct test_reader reader;

	if (suite->plan || !(suite->plan = load_plan(suite->setup)))
		return;
	test_reader_init(&reader, suite->setup);
	for (long at = 0; test_reader_next(&reader); at = ftell(reader.file))
		VEC_PUSH(&suite->offsets, at);
	test_reader_release(&reader);
}

static bool spreads_tests(const char *word)
{
	return string_starts(word, "-n") || string_starts(word, "--numprocesses");
}

/* It chooses or spreads tests, or writes a report of them all. */
static bool is_for_whole_run(const char *word, const json_t *shards)
{
	static const char names[] =
		" --dist --maxprocesses --max-worker-restart --ignore --ignore-glob --deselect "
		"--lf "
		"--last-failed --ff --failed-first --maxfail --junitxml --junit-xml --junit-prefix "
		"--html --self-contained-html --report-log --cov --durations --durations-min "
		"--durations-path --store-durations --splitting-algorithm --color ";
	struct span name = {word, strcspn(word, "=")};

	for (size_t at = 0; at < json_array_size(shards); at++)
		if (span_equals(name, json_string_value(json_array_get(shards, at))))
			return true;
	return word_is_among(name, names) || spreads_tests(word) || string_starts(word, "-k") ||
	       string_starts(word, "--cov-") || string_starts(word, "--json-report");
}

/* Once the paths are gone, a word without a dash is the value of the option before it. */
static void drop_selection(const json_t *plan, struct strvec *argv)
{
	const json_t *paths = json_object_get(plan, "paths"),
		     *seeds = json_object_get(plan, "seeds");
	bool spread = json_is_true(json_object_get(plan, "parallel"));
	size_t at = 0;

	for (size_t i = 0; i < json_array_size(paths); i++)
		remove_last(argv, json_string_value(json_array_get(paths, i)));
	while (at < argv->len && !is_pytest(argv->items[at]))
		at++;
	while (at < argv->len) {
		if (!is_for_whole_run(argv->items[at], json_object_get(plan, "shards"))) {
			at++;
			continue;
		}
		spread &= !spreads_tests(argv->items[at]);
		strvec_remove(argv, at);
		if (at < argv->len && argv->items[at][0] != '-')
			strvec_remove(argv, at);
	}
	if (spread)
		strvec_push(argv, "-n0");
	for (size_t i = 0; i < json_array_size(seeds); i++)
		strvec_push(argv, json_string_value(json_array_get(seeds, i)));
}

static void pytest_plain_command(void *data, const struct listing *listing,
				 const struct intvec *chosen, struct command *command)
{
	struct pytest_suite *suite = data;
	struct intvec tests = {0};
	struct test_reader reader;

	/* No word of a driver's is known to choose tests. */
	if (python_is_call(command))
		return;
	prepare_commands(suite);
	drop_selection(suite->plan, &command->argv);
	VEC_EACH (test, chosen)
		add_with_needs(&tests, json_object_get(suite->plan, "needs"), *test);
	/* A name is relative to pytest's root folder, and an argument to the command's. */
	test_reader_init(&reader, suite->setup);
	VEC_EACH (test, &tests) {
		bool found = reader.file && (size_t)*test < suite->offsets.len &&
			     fseek(reader.file, suite->offsets.items[*test], SEEK_SET) == 0 &&
			     test_reader_next(&reader);

		strvec_push(&command->argv,
			    found ? reader.argument : listing->tests.items[*test].name);
	}
	test_reader_release(&reader);
	VEC_RELEASE(&tests);
}

const struct framework pytest_framework = {
	.name = "pytest",
	.summary = {"===== <{failed} failed><, {passed} passed><, {skipped} skipped> in {seconds}s "
		    "=====\n",
		    .collection_status = 2},
	.fed = true,
	.seed = "PYTHON_TEST_SEED",
	.recognises = pytest_recognises,
	.open = pytest_open,
	.close = pytest_close,
	.start = pytest_start,
	.finish = python_process_finish,
	.conclude = pytest_conclude,
	.plain_command = pytest_plain_command,
};
