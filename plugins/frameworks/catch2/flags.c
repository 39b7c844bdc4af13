#include "frameworks/catch2/catch2.h"

#include "base/clock.h"

enum use {
	PASSED_ON,
	SELECTS,
	SHARDS,
	DROPPED, /* it changes only how results are shown, or whether an empty run is an error */
	REFUSED,
	REPORTER,
	OUT,
	ABORT,
	ORDER,
	SEED,
};

static const struct flag {
	const char *names; /* between spaces */
	bool has_value;
	enum use use;
} flags[] = {
	{" -s --success -e --nothrow -i --invisibles -# --filenames-as-tags --skip-benchmarks "
	 "--benchmark-no-analysis ",
	 false, PASSED_ON},
	{" -n --name -w --warn -d --durations -D --min-duration -c --section -g --generator-index "
	 "-p "
	 "--path-filter --use-colour --colour-mode --benchmark-samples --benchmark-resamples "
	 "--benchmark-confidence-interval --benchmark-warmup-time ",
	 true, PASSED_ON},
	{" -f --input-file ", true, SELECTS},
	{" --shard-count --shard-index ", true, SHARDS},
	{" -b --break --allow-running-no-tests ", false, DROPPED},
	{" -v --verbosity ", true, DROPPED},
	{" -? -h --help -l --list-tests -t --list-tags --list-test-names-only --list-reporters "
	 "--list-listeners --libidentify --wait-for-keypress ",
	 false, REFUSED},
	{" -r --reporter ", true, REPORTER},
	{" -o --out ", true, OUT},
	{" -a --abort ", false, ABORT},
	{" -x --abortx ", true, ABORT},
	{" --order ", true, ORDER},
	{" --rng-seed ", true, SEED},
};

struct reading {
	struct xml_suite *suite;
	struct strvec words; /* with -abc and --name=value taken apart */
	struct strvec reporters;
	const char *out;
	bool has_order, has_seed, asked_for_help;
	struct buf help;
};

static const struct flag *flag_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (word_is_among(span_of(name), flags[i].names))
			return &flags[i];
	return NULL;
}

static void split_word(struct strvec *words, const char *word)
{
	size_t len = strcspn(word, " :=");
	char *name = xstrndup(word, len);
	bool bundle = *word == '-' && len > 2 && !word[len];

	for (size_t i = 1; bundle && i < len; i++)
		bundle = flag_named((char[]){'-', word[i], '\0'});
	if (word[len] && flag_named(name))
		strvec_push_each(words, name, word + len + 1);
	else if (!bundle)
		strvec_push(words, word);
	for (size_t i = 1; bundle && i < len; i++)
		strvec_pushf(words, "-%c", word[i]);
	free(name);
}

/* A program's own flag may be followed by its value or by a test's name; its help tells which. */
static bool own_flag_takes_value(struct reading *reading, const char *name)
{
	const char *at;

	if (!reading->asked_for_help) {
		struct command command;
		struct error ignored;
		int wait_status;

		command_copy(&command, reading->suite->setup->command);
		xml_suite_command(reading->suite, &command);
		strvec_push(&command.argv, "--help");
		listing_run(reading->suite->setup, &command, &reading->help, &wait_status,
			    &ignored);
		command_release(&command);
		reading->asked_for_help = true;
	}
	for (at = buf_string(&reading->help); (at = strstr(at, name)); at++) {
		const char *rest = at + strlen(name);

		if (at == reading->help.data || at[-1] != ' ' || (*rest != ' ' && *rest != ','))
			continue;
		while (string_starts(rest, ", "))
			rest += 2 + strcspn(rest + 2, ", \n");
		return string_starts(rest, " <");
	}
	return true;
}

static int apply(struct reading *reading, enum use use, const char *name, const char *value,
		 struct listing *listing, struct error *err)
{
	struct xml_suite *suite = reading->suite;
	bool fixed_seed = use == SEED && value && *value >= '0' && *value <= '9';

	if (use == REFUSED)
		return refuse_flag(err, name, "it runs no tests, or waits for a key");
	if (use == PASSED_ON || use == ORDER || fixed_seed)
		strvec_push_each(&suite->argv, name, value);
	else if (use == SELECTS || (use == SHARDS && honours_shard(suite->setup)))
		strvec_push_each(&suite->selection, name, value);
	else if (use == REPORTER)
		strvec_push(&reading->reporters, value);
	else if (use == OUT)
		reading->out = value;
	else if (use == ABORT && !string_to_int(value ? value : "1", &listing->stop_after))
		return refuse_flag(err, name, "its value is not a number");
	reading->has_order |= use == ORDER;
	reading->has_seed |= fixed_seed;
	return 0;
}

static int read_words(struct reading *reading, struct listing *listing, struct error *err)
{
	for (char **word = reading->words.items; word && *word; word++) {
		const struct flag *flag = flag_named(*word);
		const char *name = *word, *value = NULL;

		if (*name != '-') {
			strvec_push(&reading->suite->selection, name);
			continue;
		}
		if (flag ? flag->has_value
			 : word[1] && *word[1] != '-' && !strpbrk(name, " :=") &&
				    own_flag_takes_value(reading, name)) {
			if (!(value = *++word))
				return error_set(err, ERR_USAGE, "Catch2's %s needs a value", name);
		}
		if (apply(reading, flag ? flag->use : PASSED_ON, name, value, listing, err) != 0)
			return -1;
	}
	return 0;
}

static int read_reporters(struct reading *reading, struct error *err)
{
	if (reading->reporters.len == 0)
		strvec_push(&reading->reporters, "console");
	VEC_EACH (reporter, &reading->reporters) {
		char *out = strstr(*reporter, "::out="), *options = strstr(*reporter, "::"), *end;

		if (out && (end = strstr(out + 2, "::")))
			*end = '\0';
		if (options)
			*options = '\0';
		if (xml_suite_ask_for_file(reading->suite, *reporter,
					   out ? out + strlen("::out=") : reading->out, err) != 0)
			return -1;
	}
	return 0;
}

/* Catch2 3 picks a new seed and order in each process, and then no rerun would be unchanged. */
static void fix_chance(const struct reading *reading, bool seeded_by_default)
{
	struct xml_suite *suite = reading->suite;
	const char *run_seed = env_get(&suite->setup->command->env, "GTEST_RANDOM_SEED");
	int seed;

	if (!reading->has_order)
		strvec_push_each(&suite->argv, "--order", "decl");
	if (reading->has_seed || !seeded_by_default)
		return;
	if (!run_seed || !string_to_int(run_seed, &seed) || seed <= 0)
		seed = (int)(random_bits() % INT32_MAX);
	strvec_push(&suite->argv, "--rng-seed");
	strvec_pushf(&suite->argv, "%d", seed);
}

int catch2_read_flags(struct xml_suite *suite, struct listing *listing, struct error *err)
{
	const struct command *command = suite->setup->command;
	size_t program = xml_suite_program_at(command);
	struct reading reading = {.suite = suite};
	int rc;

	for (size_t i = 0; i < command->argv.len; i++)
		if (i <= program)
			strvec_push(&suite->argv, command->argv.items[i]);
		else
			split_word(&reading.words, command->argv.items[i]);
	rc = read_words(&reading, listing, err);
	if (rc == 0)
		rc = read_reporters(&reading, err);
	fix_chance(&reading, suite->dialect == DIALECT_CATCH2_V3 ||
				     strvec_contains(&reading.words, "--rng-seed"));
	strvec_release(&reading.words);
	strvec_release(&reading.reporters);
	buf_release(&reading.help);
	return rc;
}
