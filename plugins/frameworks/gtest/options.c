#include "frameworks/gtest/gtest.h"

#include "base/encoding.h"
#include "base/files.h"

#include <ctype.h>

enum {
	FLAG_FILE_LIMIT = 256 << 20
};

/* The plugin provides these itself, or they only change how a failure is shown. */
static const char *const taken_over[] = {"output",           "fail_fast",   "break_on_failure",
					 "throw_on_failure", "brief",       "repeat",
					 "total_shards",     "shard_index", NULL};
static const char *const passed_on[] = {"also_run_disabled_tests",
					"catch_exceptions",
					"color",
					"death_test_style",
					"death_test_use_fork",
					"filter",
					"flagfile",
					"print_time",
					"print_utf8",
					"random_seed",
					"recreate_environments_when_repeating",
					"shuffle",
					"stack_trace_depth",
					NULL};

static char *variable_of(const char *flag)
{
	char *name = xasprintf("GTEST_%s", flag);

	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return name;
}

/* "" for a flag without a value; NULL for another word. */
static const char *flag_value(const char *word, const char *flag)
{
	const char *rest = string_after(word, "--gtest_");

	rest = rest ? string_after(rest, flag) : NULL;
	if (!rest || (*rest && *rest != '='))
		return NULL;
	return *rest ? rest + 1 : rest;
}

static bool is_one_of(const char *word, const char *const *flags)
{
	for (; *flags; flags++)
		if (flag_value(word, *flags))
			return true;
	return false;
}

struct setting {
	const char *value; /* NULL when it is not set */
	bool on;
	char origin[96]; /* as the user wrote it */
};

/* The last flag wins, and any flag beats the variable. */
static struct setting setting_of(const struct strvec *words, const struct strvec *env,
				 const char *flag)
{
	char *variable = variable_of(flag);
	struct setting setting = {.value = env_get(env, variable)};

	setting.on = setting.value && strcmp(setting.value, "0") != 0;
	snprintf(setting.origin, sizeof(setting.origin), "%s=%s", variable,
		 setting.value ? setting.value : "");
	free(variable);
	VEC_EACH (word, words) {
		const char *value = flag_value(*word, flag);

		if (!value)
			continue;
		setting.value = value;
		setting.on = !*value || !strchr("0fF", *value);
		snprintf(setting.origin, sizeof(setting.origin), "%s", *word);
	}
	return setting;
}

static int read_flag_file(const char *cwd, const char *name, struct strvec *words,
			  struct error *err)
{
	char *path = path_join(cwd, name);
	struct buf text = {0};
	int rc = text_file_read(path, FLAG_FILE_LIMIT, &text, err);
	struct span rest = buf_span(&text), line;

	while (span_split(&rest, '\n', &line)) {
		line.len -= line.len > 0 && line.data[line.len - 1] == '\r';
		if (line.len > 0)
			strvec_push_owned(words, span_dup(line));
	}
	buf_release(&text);
	free(path);
	if (rc != 0)
		err->kind = ERR_USAGE;
	return rc == 0 ? 0 : error_context(err, "--gtest_flagfile");
}

static int expand_flag_files(const struct command *command, struct strvec *words, struct error *err)
{
	VEC_EACH (word, &command->argv) {
		const char *name = flag_value(*word, "flagfile");

		if (!name)
			strvec_push(words, *word);
		else if (read_flag_file(command->cwd, name, words, err) != 0)
			return -1;
	}
	return 0;
}

static int refuse_unsupported(const struct strvec *words, const struct strvec *env,
			      struct error *err)
{
	struct setting repeat = setting_of(words, env, "repeat");
	struct setting stream = setting_of(words, env, "stream_result_to");
	struct setting list = setting_of(words, &(struct strvec){0}, "list_tests");

	if (repeat.value && *repeat.value && strcmp(repeat.value, "1") != 0)
		return refuse_flag(err, repeat.origin,
				   "each test has one result; `culprit stress` repeats a test");
	/* A run inside another run inherits that one's. */
	if (stream.value && *stream.value &&
	    !span_find(span_of(env_get(env, "LD_PRELOAD")), "/fence.so"))
		return refuse_flag(err, stream.origin, "culprit reads that stream itself");
	if (list.on)
		return refuse_flag(err, list.origin, "it runs no tests; use `culprit list`");
	return 0;
}

static bool is_unset(const char *number)
{
	return !number || strcmp(number, "-1") == 0;
}

static int read_shards(struct gtest_options *options, const struct strvec *words,
		       const struct strvec *env, struct error *err)
{
	const char *total = setting_of(words, env, "total_shards").value;
	const char *index = setting_of(words, env, "shard_index").value;

	if (is_unset(total) && is_unset(index))
		return 0;
	if (!total || !index || !string_to_int(total, &options->shards) ||
	    !string_to_int(index, &options->shard) || options->shard < 0 ||
	    options->shard >= options->shards)
		return refuse_flag(err, "GTEST_SHARD_INDEX and GTEST_TOTAL_SHARDS, or their flags",
				   "both must be set, with 0 <= index < total");
	return 0;
}

static void read_settings(struct gtest_options *options, const struct strvec *words,
			  const struct strvec *env)
{
	struct setting fail_fast = setting_of(words, env, "fail_fast");
	const char *output = setting_of(words, env, "output").value;
	const char *bazel_output = env_get(env, "XML_OUTPUT_FILE");

	options->run_disabled = setting_of(words, env, "also_run_disabled_tests").on;
	options->fail_fast =
		fail_fast.value
			? fail_fast.on
			: string_equals(env_get(env, "TESTBRIDGE_TEST_RUNNER_FAIL_FAST"), "1");
	if (output && *output)
		options->output = xstrdup(output);
	else if (!output && bazel_output)
		options->output = xasprintf("xml:%s", bazel_output);
}

/* A flag file stays in the command only when it holds more than fits there. */
static void keep_words(struct gtest_options *options, const struct command *command,
		       const struct strvec *expanded)
{
	const struct strvec *words = expanded;

	VEC_EACH (word, expanded)
		if (strlen(*word) > 100000)
			words = &command->argv;
	VEC_EACH (word, words)
		if (!is_one_of(*word, taken_over))
			strvec_push(&options->argv, *word);
}

int gtest_options_read(struct gtest_options *options, const struct suite_setup *setup,
		       struct error *err)
{
	const struct command *command = setup->command;
	struct strvec words = {0};
	int rc = expand_flag_files(command, &words, err);

	if (rc == 0)
		rc = refuse_unsupported(&words, &command->env, err);
	options->shards = 1;
	if (rc == 0 && honours_shard(setup))
		rc = read_shards(options, &words, &command->env, err);
	if (rc == 0) {
		read_settings(options, &words, &command->env);
		keep_words(options, command, &words);
	}
	if (rc == 0 && options->output && !string_starts(options->output, "xml") &&
	    !string_starts(options->output, "json"))
		rc = refuse_flag(err, "--gtest_output", "the formats are xml and json");
	strvec_release(&words);
	return rc;
}

void gtest_options_apply(const struct gtest_options *options, struct command *command)
{
	static const char *const others[] = {"XML_OUTPUT_FILE", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST"};

	strvec_release(&command->argv);
	strvec_push_array(&command->argv, options->argv.items);
	for (const char *const *flag = taken_over; *flag; flag++) {
		char *variable = variable_of(*flag);

		env_unset(&command->env, variable);
		free(variable);
	}
	for (size_t i = 0; i < COUNT_OF(others); i++)
		env_unset(&command->env, others[i]);
}

const char *gtest_options_unknown(const struct gtest_options *options)
{
	static const char *const help[] = {"--help", "-h", "-?", NULL};

	VEC_EACH (word, &options->argv) {
		const char *name = *word + strspn(*word, "-");

		if (string_index(help, *word) >= 0 ||
		    (name > *word && string_starts(name, "gtest") && !is_one_of(*word, passed_on)))
			return *word;
	}
	return NULL;
}

void gtest_options_release(struct gtest_options *options)
{
	strvec_release(&options->argv);
	free(options->output);
}
