#include "frameworks/ctest/ctest.h"

#include "base/files.h"

/* How much of an entry's output CTest puts in its XML files. */
enum {
	KEPT_OF_PASS = 1024,
	KEPT_OF_FAILURE = 300 << 10
};

enum use {
	SELECTS, /* CTest applies it when it lists */
	UNION,   /* likewise; newer versions want a value after it */
	SHOWS,   /* it changes only what CTest prints, or the order where any is allowed */
	REFUSED,
	JOBS,
	TIMEOUT,
	JUNIT,
	RESOURCES,
	STOP,
	PRESET,
	PRESETS_FILE,
	FOLDER,
	CONFIGURATION,
	FAILED_BEFORE,
	REPEAT,
	REPEAT_UNTIL_FAILURE,
	LOAD,
	PASS_OUTPUT,
	FAILURE_OUTPUT,
	ACTION,
	DASHBOARD,
};

static const struct flag {
	const char *names; /* between spaces */
	bool has_value;
	enum use use;
	const char *reason;
} flags[] = {
	{" -R --tests-regex -E --exclude-regex -L --label-regex -LE --label-exclude -I "
	 "--tests-information -FA --fixture-exclude-any -FS --fixture-exclude-setup -FC "
	 "--fixture-exclude-cleanup --tests-from-file --exclude-from-file ",
	 true, SELECTS, NULL},
	{" -U --union ", true, UNION, NULL},
	{" --progress -V --verbose -VV --extra-verbose --debug --output-on-failure -Q --quiet "
	 "--no-label-summary --no-subproject-summary --no-compress-output --schedule-random "
	 "--force-new-ctest-process ",
	 false, SHOWS, NULL},
	{" --no-tests --max-width --test-output-truncation --interactive-debug-mode "
	 "--schedule-random-seed ",
	 true, SHOWS, NULL},
	{" -j --parallel ", true, JOBS, NULL},
	{" --timeout ", true, TIMEOUT, NULL},
	{" --output-junit ", true, JUNIT, NULL},
	{" --resource-spec-file ", true, RESOURCES, NULL},
	{" --stop-on-failure ", false, STOP, NULL},
	{" --preset ", true, PRESET, NULL},
	{" --presets-file ", true, PRESETS_FILE, NULL},
	{" --test-dir --build-dir ", true, FOLDER, NULL},
	{" -C --build-config ", true, CONFIGURATION, NULL},
	{" --rerun-failed ", false, FAILED_BEFORE, NULL},
	{" --repeat ", true, REPEAT, NULL},
	{" --repeat-until-fail ", true, REPEAT_UNTIL_FAILURE, NULL},
	{" --test-load ", true, LOAD, NULL},
	{" --test-output-size-passed ", true, PASS_OUTPUT, NULL},
	{" --test-output-size-failed ", true, FAILURE_OUTPUT, NULL},
	{" -T --test-action -D --dashboard ", true, ACTION, NULL},
	{" -M --test-model --group --track ", true, DASHBOARD, NULL},
	{" --tomorrow-tag ", false, DASHBOARD, NULL},
	{" -N --show-only --print-labels --list-presets ", false, REFUSED,
	 "it runs no tests; use `culprit list`"},
	{" -F ", false, REFUSED, "use `culprit run --resume`"},
	{" --stop-time ", false, REFUSED, "use `culprit run --deadline`"},
	{" -O --output-log ", false, REFUSED, "the logs are in the results folder"},
};

static const struct flag *flag_named(struct span name)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (word_is_among(name, flags[i].names))
			return &flags[i];
	return NULL;
}

/* Finds the flag in --name, --name=value or -jVALUE. */
static const struct flag *split_word(const char *word, struct span *name, const char **value)
{
	const struct flag *flag;

	*name = (struct span){word, strcspn(word, "= ")};
	*value = word[name->len] == '=' ? word + name->len + 1 : NULL;
	flag = flag_named(*name);
	if (!flag && word[0] == '-' && word[1] && strchr("jCTM", word[1])) {
		name->len = 2;
		*value = word + 2;
		flag = flag_named(*name);
	}
	return flag;
}

static int read_jobs(struct ctest_options *options, const char *value, struct error *err)
{
	options->jobs = 0;
	if (value && *value && (!string_to_int(value, &options->jobs) || options->jobs < 0))
		return error_set(err, ERR_USAGE, "ctest's number of jobs is '%s'", value);
	return 0;
}

static int read_count(const char *name, const char *value, int *count, struct error *err)
{
	if (!string_to_int(value, count) || *count < 0)
		return error_set(err, ERR_USAGE, "ctest's %s is '%s', not a count", name, value);
	return 0;
}

int ctest_repeat_read(struct ctest_options *options, struct span mode, int times, struct error *err)
{
	static const char *const modes[] = {[UNTIL_FAILURE] = "until-fail",
					    [UNTIL_PASS] = "until-pass",
					    [UNTIL_NO_TIMEOUT] = "after-timeout"};

	for (size_t i = 0; i < COUNT_OF(modes) && times > 0; i++)
		if (span_equals(mode, modes[i])) {
			options->repeat = (struct repeat){(enum repeat_until)i, times};
			return 0;
		}
	return error_set(err, ERR_USAGE,
			 "ctest's --repeat takes until-fail:N, until-pass:N or after-timeout:N");
}

static int read_repeat(struct ctest_options *options, enum use use, const char *value,
		       struct error *err)
{
	struct span mode = {value, strcspn(value, ":")};
	int times = 0;

	string_to_int(use == REPEAT ? value + mode.len + (value[mode.len] == ':') : value, &times);
	return ctest_repeat_read(options, use == REPEAT ? mode : span_of("until-fail"), times, err);
}

static bool only_tests(const char *action)
{
	return strcasecmp(action, "Test") == 0 ||
	       word_is_among(span_of(action), " ExperimentalTest ContinuousTest NightlyTest ");
}

static int apply(struct ctest_options *options, enum use use, const char *name, const char *value,
		 const struct suite_setup *setup, struct error *err)
{
	/* Trunk has no record of the change's failures, so it is listed whole. */
	if (use == FAILED_BEFORE && honours_shard(setup))
		strvec_push(&options->selecting, name);
	options->selects |= use == SELECTS || use == PRESET || use == FAILED_BEFORE;
	if (use == ACTION && value && !only_tests(value))
		return error_set(
			err, ERR_USAGE,
			"cannot honour %s %s: of a dashboard's steps, culprit takes only Test",
			name, value);
	options->tests_for_dashboard |= use == ACTION;
	if (use == ACTION || use == DASHBOARD)
		strvec_push_each(&options->dashboard, name, value);
	if (value && (use == REPEAT || use == REPEAT_UNTIL_FAILURE))
		return read_repeat(options, use, value, err);
	if (use == LOAD)
		return read_count(name, value, &options->test_load, err);
	if (use == PASS_OUTPUT)
		return read_count(name, value, &options->kept_of_pass, err);
	if (use == FAILURE_OUTPUT)
		return read_count(name, value, &options->kept_of_failure, err);
	if (use == SELECTS || use == UNION || use == PRESET || use == PRESETS_FILE ||
	    use == FOLDER || use == CONFIGURATION)
		strvec_push_each(&options->selecting, name, value);
	if (use == JOBS)
		return read_jobs(options, value, err);
	if (use == TIMEOUT && !string_to_double(value, &options->timeout))
		return error_set(err, ERR_USAGE, "ctest's --timeout is '%s', not a number", value);
	if (use == JUNIT)
		string_replace(&options->junit, xstrdup(value));
	else if (use == RESOURCES)
		string_replace(&options->resource_file, xstrdup(value));
	else if (use == PRESET)
		string_replace(&options->preset, xstrdup(value));
	else if (use == PRESETS_FILE)
		string_replace(&options->presets_file, xstrdup(value));
	else if (use == FOLDER)
		string_replace(&options->build_dir, path_join(setup->command->cwd, value));
	else if (use == CONFIGURATION)
		strvec_pushf(&options->env, "CMAKE_CONFIG_TYPE=%s", value);
	options->stop_on_failure |= use == STOP;
	return 0;
}

/* Reads the flag at *at, and moves on to its last word. */
static int read_flag(struct ctest_options *options, const struct suite_setup *setup, size_t *at,
		     struct error *err)
{
	const struct command *command = setup->command;
	const char *word = command->argv.items[*at], *next = command->argv.items[*at + 1], *value;
	struct span name;
	const struct flag *flag = split_word(word, &name, &value);
	bool optional = flag && (flag->use == JOBS || flag->use == UNION);
	char *plain_name;
	int rc;

	if (!flag || flag->use == REFUSED)
		return refuse_flag(err, word,
				   flag ? flag->reason
					: "culprit runs CTest's entries itself and has no such "
					  "option; `--framework command` runs ctest as one test");
	if (flag->has_value && !value && next && (!optional || *next != '-'))
		value = command->argv.items[++*at];
	if (flag->has_value && !value && !optional)
		return error_set(err, ERR_USAGE, "ctest's %s needs a value", word);
	plain_name = span_dup(name);
	rc = apply(options, flag->use, plain_name, value, setup, err);
	free(plain_name);
	return rc;
}

/* Gives the text between `before` and `after` in a file that CMake generated, or NULL. */
static char *generated_value(const char *folder, const char *file, const char *before,
			     const char *after)
{
	char *path = path_join(folder, file), *value = NULL;
	struct buf text = {0};
	const char *start;

	if (file_read(path, 1 << 30, &text, NULL) == 0 &&
	    (start = strstr(buf_string(&text), before))) {
		start += strlen(before);
		value = xstrndup(start, strcspn(start, after));
	}
	buf_release(&text);
	free(path);
	return value;
}

static void read_build_dir(struct ctest_options *options)
{
	const char *folder = options->build_dir;
	char *timeout = generated_value(folder, "DartConfiguration.tcl", "\nTimeOut: ", "\r\n");
	char *load = generated_value(folder, "DartConfiguration.tcl", "\nTestLoad: ", "\r\n");

	if (options->test_load == 0 && load)
		string_to_int(load, &options->test_load);
	free(load);
	if (options->timeout <= 0 && timeout)
		string_to_double(timeout, &options->timeout);
	free(timeout);
	if (!options->resource_file)
		options->resource_file = generated_value(folder, "CTestTestfile.cmake",
							 "\nset(CTEST_RESOURCE_SPEC_FILE \"", "\"");
	if (options->resource_file && !*options->resource_file)
		string_replace(&options->resource_file, NULL);
	if (options->resource_file)
		string_replace(&options->resource_file, path_join(folder, options->resource_file));
	if (options->junit)
		string_replace(&options->junit, path_join(folder, options->junit));
}

/* Before version 4, -T by itself left the tests' variables as they are without it. */
static void tell_tests_of_mode(struct ctest_options *options, const struct suite_setup *setup)
{
	const struct strvec *words = &options->dashboard;
	char *version = words->len ? ctest_version(options, setup) : NULL;
	bool unattended = version && strverscmp(version, "4") >= 0;

	VEC_EACH (word, words)
		unattended |= word_is_among(span_of(*word), " -D --dashboard -M --test-model ");
	if (unattended) {
		strvec_push(&options->env, "DART_TEST_FROM_DART=1");
		strvec_pushf(&options->env, "DASHBOARD_TEST_FROM_CTEST=%s", version);
	} else {
		strvec_push(&options->env, "CTEST_INTERACTIVE_DEBUG_MODE=1");
	}
	free(version);
}

int ctest_options_read(struct ctest_options *options, const struct suite_setup *setup,
		       struct error *err)
{
	const struct command *command = setup->command;
	const char *level;

	options->jobs = CTEST_JOBS_UNSET;
	options->kept_of_pass = KEPT_OF_PASS;
	options->kept_of_failure = KEPT_OF_FAILURE;
	strvec_push(&options->selecting, command->argv.items[0]);
	for (size_t at = 1; at < command->argv.len && options->passed_on.len == 0; at++)
		if (strcmp(command->argv.items[at], "--") == 0)
			strvec_push_array(&options->passed_on, command->argv.items + at);
		else if (read_flag(options, setup, &at, err) != 0)
			return -1;
	if (options->dashboard.len && !options->tests_for_dashboard)
		return refuse_flag(err, options->dashboard.items[0], "it needs -T Test");
	tell_tests_of_mode(options, setup);
	/* The last -I wins, over a preset's too. */
	if (!honours_shard(setup))
		strvec_push_each(&options->selecting, "-I", "1,,1");
	if (options->preset && ctest_preset_read(options, setup, err) != 0)
		return -1;
	level = env_get(&options->env, "CTEST_PARALLEL_LEVEL");
	level = level ? level : env_get(&command->env, "CTEST_PARALLEL_LEVEL");
	if (options->jobs == CTEST_JOBS_UNSET && level && read_jobs(options, level, err) != 0)
		return -1;
	if (!options->build_dir)
		options->build_dir = xstrdup(command->cwd);
	read_build_dir(options);
	/* A try is of a whole process, and one entry's failure must not spoil another's pass. */
	options->share_process = setup->share_process && options->repeat.times < 2;
	return 0;
}

int ctest_ask(const struct ctest_options *options, const struct suite_setup *setup,
	      const char *const *more, struct buf *output, struct error *err)
{
	struct command command;
	int wait_status, rc;

	command_copy(&command, setup->command);
	strvec_release(&command.argv);
	strvec_push_array(&command.argv, options->selecting.items);
	strvec_push_array(&command.argv, (char *const *)more);
	strvec_push_array(&command.argv, options->passed_on.items);
	env_apply(&command.env, &options->custom.env);
	rc = listing_run(setup, &command, output, &wait_status, err);
	if (rc == 0 && wait_status != 0)
		rc = listing_failed(&command, wait_status, err);
	command_release(&command);
	return rc;
}

char *ctest_version(const struct ctest_options *options, const struct suite_setup *setup)
{
	struct buf text = {0};
	struct error ignored;
	const char *found;
	char *version;

	ctest_ask(options, setup, (const char *[]){"--version", NULL}, &text, &ignored);
	found = strstr(buf_string(&text), "version ");
	found = found ? found + strlen("version ") : "";
	version = xstrndup(found, strcspn(found, " \r\n"));
	buf_release(&text);
	return version;
}

void ctest_options_release(struct ctest_options *options)
{
	strvec_release(&options->dashboard);
	strvec_release(&options->selecting);
	strvec_release(&options->env);
	strvec_release(&options->passed_on);
	strvec_release(&options->custom.pre_test);
	strvec_release(&options->custom.post_test);
	strvec_release(&options->custom.env);
	free(options->preset);
	free(options->presets_file);
	free(options->build_dir);
	free(options->junit);
	free(options->resource_file);
}
