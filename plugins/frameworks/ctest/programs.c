/* Finds the frameworks' programs among the entries, and hands each to its plugin. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "frameworks/gtest/gtest.h"

#include <limits.h>
#include <signal.h>

struct planner {
	struct ctest_suite *suite;
	struct listing *listing;
	struct strmap by_key; /* programs */
	int groups;
};

static const char *last_flag(const struct strvec *words, const char *prefix)
{
	const char *value = NULL;

	VEC_EACH (word, words)
		if (string_starts(*word, prefix))
			value = string_after(*word, prefix);
	return value;
}

const char *ctest_gtest_flag(const struct ctest_entry *entry, const char *prefix)
{
	return last_flag(&entry->argv, prefix);
}

/* Whether the framework's own results are the whole verdict. */
static bool has_plain_verdict(const struct ctest_entry *entry)
{
	static const char *const special[] = {"WILL_FAIL",
					      "PASS_REGULAR_EXPRESSION",
					      "FAIL_REGULAR_EXPRESSION",
					      "SKIP_RETURN_CODE",
					      "TIMEOUT_AFTER_MATCH",
					      "FIXTURES_SETUP",
					      "FIXTURES_CLEANUP",
					      "DISABLED"};
	json_t *skip;
	size_t i;

	for (i = 0; i < COUNT_OF(special); i++)
		if (ctest_property(entry, special[i]) &&
		    !json_is_false(ctest_property(entry, special[i])))
			return false;
	json_array_foreach (ctest_property(entry, "SKIP_REGULAR_EXPRESSION"), i, skip)
		if (!string_equals(json_string_value(skip), "\\[  SKIPPED \\]"))
			return false;
	return entry->argv.len > 0;
}

static bool has_launcher(const struct ctest_entry *entry)
{
	VEC_EACH (word, &entry->argv) {
		const char *name = path_name(*word);

		if (string_starts(name, "mpirun") || string_starts(name, "mpiexec") ||
		    word_is_among(span_of(name), " srun jsrun torchrun "))
			return true;
	}
	return false;
}

/* Catch2's and doctest's discovery name each entry after the one case that it selects. */
static bool is_named_after_a_word(const struct ctest_entry *entry)
{
	bool found = false;

	for (size_t i = 1; !found && i < entry->argv.len; i++) {
		const char *word = entry->argv.items[i], *equals = strchr(word, '=');
		struct buf plain = {0};

		for (word = *word == '-' && equals ? equals + 1 : word; *word; word++)
			buf_append(&plain, word, *word != '\\');
		found = plain.len > 0 && strstr(entry->name, plain.data);
		buf_release(&plain);
	}
	return found;
}

/* Entries with the same key differ in nothing but the case that they run. */
static char *batch_key(const struct ctest_entry *entry)
{
	static const char *const per_test[] = {"LABELS",          "COST", "TIMEOUT", "DEPENDS",
					       "DEF_SOURCE_LINE", NULL};
	struct buf key = {0};
	const char *name;
	json_t *value;

	VEC_EACH (word, &entry->argv) {
		bool varies = string_starts(*word, "--gtest_filter=") ||
			      string_starts(*word, "--gtest_output=");

		json_put_string(&key,
				(struct span){*word, varies ? strcspn(*word, "=") : strlen(*word)});
	}
	json_object_foreach (entry->properties, name, value) {
		char *text;

		if (string_index(per_test, name) >= 0)
			continue;
		text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
		buf_printf(&key, "%s%s", name, text ? text : "");
		free(text);
	}
	return buf_detach(&key);
}

static void drop_filter(struct strvec *argv)
{
	for (size_t i = argv->len; i-- > 0;)
		if (string_starts(argv->items[i], "--gtest_filter="))
			strvec_remove(argv, i);
}

/* Turns the entry's command into the one that the framework is to read. */
static const struct framework *find_framework(const struct ctest_suite *suite,
					      const struct ctest_entry *entry, const char *only,
					      struct ctest_program *program)
{
	const struct framework *framework = ctest_framework_of(entry->argv.items[0]);
	struct command *command = &program->command;
	bool may_divide = !only && !is_named_after_a_word(entry);

	if (!framework && !has_launcher(entry)) {
		if (ctest_may_only_wrap(command) &&
		    ctest_unwrap(suite, entry, command, &program->wrapped))
			framework = ctest_framework_of(program->wrapped.path);
		else if (ctest_tool_passes_words_on(command))
			framework = &gtest_framework;
	}
	if (only && program->wrapped.path) {
		if (!string_equals(last_flag(&program->wrapped.program.argv, "--gtest_filter="),
				   only))
			return NULL;
		drop_filter(&program->wrapped.program.argv);
	}
	ctest_wrapped_command(&program->wrapped, command);
	if (only)
		drop_filter(&command->argv);
	return framework == &gtest_framework || may_divide ? framework : NULL;
}

/*
 * `only` is the entry's one GoogleTest case, or NULL. A program that cannot be listed is left to
 * fail, or not, as an ordinary entry.
 */
static struct ctest_program *open_program(struct planner *planner, const struct ctest_entry *entry,
					  const char *only)
{
	struct ctest_program *program = xcalloc(1, sizeof(*program));
	struct ctest_suite *suite = planner->suite;
	struct buf output = {0};
	struct error ignored;

	command_copy(&program->command, suite->setup->command);
	if (ctest_entry_command(suite, entry, &program->command))
		program->framework = find_framework(suite, entry, only, program);
	program->setup = *suite->setup;
	program->setup.framework = program->framework;
	program->setup.command = &program->command;
	program->group = planner->groups++;
	if (!program->framework || program->framework->open(&program->suite, &program->setup,
							    &program->listing, &output, &ignored))
		program->suite = NULL;
	while (program->outer.len < program->listing.tests.len)
		VEC_PUSH(&program->outer, -1);
	buf_release(&output);
	return program;
}

static bool shares_something(const struct ctest_suite *suite, const struct ctest_entry *entry)
{
	return ctest_property(entry, "FIXTURES_SETUP") ||
	       ctest_property(entry, "FIXTURES_REQUIRED") ||
	       ctest_property(entry, "FIXTURES_CLEANUP") ||
	       ctest_property(entry, "RESOURCE_LOCK") ||
	       (suite->has_resources && ctest_property(entry, "RESOURCE_GROUPS"));
}

static int stop_signal(const struct ctest_entry *entry)
{
	static const char *const names[] = {"SIGINT",  "SIGQUIT", "SIGTERM",
					    "SIGUSR1", "SIGUSR2", NULL};
	static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	const char *name = json_string_value(ctest_property(entry, "TIMEOUT_SIGNAL_NAME"));
	int index = name ? string_index(names, name) : -1;

	return index < 0 ? 0 : numbers[index];
}

static double stop_grace(const struct ctest_entry *entry)
{
	const json_t *grace = ctest_property(entry, "TIMEOUT_SIGNAL_GRACE_PERIOD");

	return !stop_signal(entry) ? 0 : grace ? json_number_value(grace) : 1;
}

static void add_test(struct planner *planner, struct ctest_entry *entry, int inner, char *name)
{
	struct ctest_suite *suite = planner->suite;
	struct ctest_program *program = entry->program;
	struct listed_test test = {
		.name = name,
		.line = entry->line,
		.group = program ? program->group : planner->groups++,
		.timeout = (float)ctest_timeout(suite, entry),
		.cost = (float)json_number_value(ctest_property(entry, "COST")),
		.slots = json_is_true(ctest_property(entry, "RUN_SERIAL"))
				 ? INT_MAX
				 : (int)json_integer_value(ctest_property(entry, "PROCESSORS")),
		.every_shard = ctest_property(entry, "FIXTURES_SETUP") ||
			       ctest_property(entry, "FIXTURES_CLEANUP"),
		.leaves_daemons = ctest_property(entry, "FIXTURES_SETUP") != NULL,
		.reruns_alone = shares_something(suite, entry),
		.is_opaque = !program,
		.stop_signal = (short)stop_signal(entry),
		.stop_grace = (float)stop_grace(entry),
	};

	if (program) {
		const struct listed_test *own = &program->listing.tests.items[inner];

		test.file = xstrdup(own->file);
		test.line = own->line;
		if (own->set_up_prefix)
			test.set_up_prefix = (unsigned short)(strcspn(name, ".") + 1);
		if (own->group || !(entry->whole || suite->options.share_process))
			test.group = planner->groups++;
		/* As under CTest, so that one case sees what the earlier ones left behind. */
		test.follows = entry->count > 0;
		test.skipped = xstrdup(own->skipped);
		suite->singles_left += !entry->whole && !test.skipped;
		program->outer.items[inner] = (int)suite->positions.len;
	} else {
		test.file = xstrdup(entry->file);
		test.skipped = xstrdup(json_is_true(ctest_property(entry, "DISABLED")) ? "disabled"
										       : NULL);
	}
	entry->count++;
	entry->unsettled += !test.skipped;
	VEC_PUSH(&suite->positions, (struct ctest_position){(int)(entry - suite->entries.items),
							    inner, test.skipped != NULL});
	VEC_PUSH(&planner->listing->tests, test);
}

static bool add_single_case(struct planner *planner, struct ctest_entry *entry, const char *name)
{
	char *key = batch_key(entry);
	int known = strmap_get(&planner->by_key, key), index;
	struct ctest_program *program;
	const struct gtest_suite *gtest;
	const struct gtest_case *item;

	if (known >= 0) {
		program = planner->suite->programs.items[known];
		free(key);
	} else {
		program = open_program(planner, entry, name);
		VEC_PUSH(&planner->suite->programs, program);
		program->key = key;
		strmap_set(&planner->by_key, key, (int)planner->suite->programs.len - 1);
	}
	gtest = program->suite;
	if (!gtest || (index = strmap_get(&gtest->by_name, name)) < 0)
		return false;
	item = &gtest->cases.items[index];
	if (item->has_twin || item->position < 0 || program->outer.items[item->position] >= 0)
		return false;
	entry->program = program;
	add_test(planner, entry, item->position, ctest_stable_name(entry));
	return true;
}

static bool add_whole_program(struct planner *planner, struct ctest_entry *entry)
{
	struct ctest_program *program = open_program(planner, entry, NULL);

	if (!program->suite || program->listing.tests.len == 0) {
		ctest_program_free(program);
		return false;
	}
	VEC_PUSH(&planner->suite->programs, program);
	entry->program = program;
	entry->whole = true;
	for (size_t i = 0; i < program->listing.tests.len; i++)
		add_test(planner, entry, (int)i,
			 xasprintf("%s/%s", entry->name, program->listing.tests.items[i].name));
	return true;
}

static void add_entry(struct planner *planner, struct ctest_entry *entry)
{
	const char *filter = ctest_gtest_flag(entry, "--gtest_filter=");
	bool single = filter && *filter && !strpbrk(filter, ":-*?");

	entry->first = (int)planner->suite->positions.len;
	if (has_plain_verdict(entry) &&
	    (single ? add_single_case(planner, entry, filter) : add_whole_program(planner, entry)))
		return;
	add_test(planner, entry, -1, ctest_stable_name(entry));
}

static int dearest_first(const void *a, const void *b)
{
	const struct ctest_entry *first = *(void *const *)a, *second = *(void *const *)b;
	double lead = json_number_value(ctest_property(first, "COST")) -
		      json_number_value(ctest_property(second, "COST"));

	return lead > 0 ? -1 : lead < 0 ? 1 : (int)(first - second);
}

int ctest_listing_make(struct ctest_suite *suite, struct listing *listing, struct error *err)
{
	struct planner planner = {.suite = suite, .listing = listing};
	VEC(struct ctest_entry *) order = {0};
	int jobs = suite->options.jobs;

	VEC_EACH (entry, &suite->entries)
		VEC_PUSH(&order, entry);
	if (order.len > 0)
		qsort(order.items, order.len, sizeof(*order.items), dearest_first);
	for (size_t i = 0; i < order.len && !interrupt_signal(); i++)
		add_entry(&planner, order.items[i]);
	VEC_RELEASE(&order);
	listing->jobs = jobs == 0 ? -1 : jobs > 1 ? jobs : 0;
	listing->hides_output = true;
	VEC_EACH (word, &suite->setup->command->argv)
		listing->hides_output &=
			!string_starts(*word, "-V") && !string_ends(*word, "-verbose");
	listing->repeat = suite->options.repeat;
	listing->stop_after = suite->options.stop_on_failure;
	strmap_release(&planner.by_key);
	return interrupt_signal() ? error_set(err, ERR_SYSTEM, "interrupted") : 0;
}

void ctest_program_free(struct ctest_program *program)
{
	if (program->suite)
		program->framework->close(program->suite);
	listing_release(&program->listing);
	command_release(&program->command);
	ctest_wrapped_release(&program->wrapped);
	VEC_RELEASE(&program->outer);
	free(program->key);
	free(program);
}
