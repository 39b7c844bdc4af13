/* CTest: the suite, and the order in which its entries may start. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"

#include <math.h>
#include <unistd.h>

static bool recognises(const struct command *command)
{
	const char *name = command->argv.len ? path_name(command->argv.items[0]) : "";

	return strcmp(name, "ctest") == 0 || strcmp(name, "ctest3") == 0;
}

static void close_suite(void *data)
{
	struct ctest_suite *suite = data;
	struct error ignored;

	ctest_run_post_test(suite, NULL, &ignored);
	VEC_EACH (entry, &suite->entries) {
		strvec_release(&entry->argv);
		json_decref(entry->properties);
		VEC_RELEASE(&entry->depends);
		VEC_RELEASE(&entry->output);
		free(entry->not_run);
	}
	VEC_EACH (program, &suite->programs)
		ctest_program_free(*program);
	VEC_RELEASE(&suite->entries);
	VEC_RELEASE(&suite->positions);
	VEC_RELEASE(&suite->programs);
	VEC_RELEASE(&suite->fixture_steps);
	strvec_release(&suite->held_locks);
	ctest_resources_release(suite);
	ctest_options_release(&suite->options);
	json_decref(suite->document);
	if (suite->spool >= 0)
		close(suite->spool);
	free(suite);
}

static int open_suite(void **out, const struct suite_setup *setup, struct listing *listing,
		      struct buf *output, struct error *err)
{
	struct ctest_suite *suite = xcalloc(1, sizeof(*suite));
	int rc = ctest_options_read(&suite->options, setup, err);

	suite->setup = setup;
	suite->started = time(NULL);
	suite->spool = -1;
	if (rc == 0)
		rc = ctest_custom_read(&suite->options, setup, output, err);
	/* They may build the tests, and so make the list. */
	if (rc == 0)
		rc = ctest_run_pre_test(suite, output, err);
	if (rc == 0 && suite->options.resource_file)
		rc = ctest_resources_read(suite, suite->options.resource_file, err);
	if (rc == 0)
		rc = ctest_entries_read(suite, output, err);
	if (rc == 0)
		rc = ctest_listing_make(suite, listing, err);
	if (rc != 0)
		close_suite(suite);
	else
		*out = suite;
	return rc;
}

/* CTest waits for ever on a machine that others keep busy; here one entry may always run. */
static bool load_allows(const struct ctest_suite *suite, const struct ctest_entry *entry)
{
	double load = 0;

	if (suite->options.test_load <= 0 || suite->busy == 0)
		return true;
	getloadavg(&load, 1);
	return MAX(ceil(load), suite->busy) + ctest_processors(entry) <= suite->options.test_load;
}

static bool admits(void *data, int test)
{
	const struct ctest_suite *suite = data;
	const struct ctest_entry *entry = &suite->entries.items[suite->positions.items[test].entry];
	struct ctest_claims claims = {0};
	json_t *lock;
	size_t i;
	bool room;

	/* Under CTest, the cases of one entry never run side by side. */
	if (entry->whole && entry->running)
		return false;
	VEC_EACH (other, &entry->depends)
		if (suite->entries.items[*other].unsettled > 0 ||
		    suite->entries.items[*other].running)
			return false;
	json_array_foreach (ctest_property(entry, "RESOURCE_LOCK"), i, lock)
		if (json_is_string(lock) &&
		    strvec_contains(&suite->held_locks, json_string_value(lock)))
			return false;
	/* An entry that can never fit is let through, to be reported as not run. */
	room = ctest_resources_fit(suite, entry, false, &claims) ||
	       !ctest_resources_fit(suite, entry, true, &claims);
	VEC_RELEASE(&claims);
	return room && load_allows(suite, entry);
}

static void settled(void *data, int test, enum ending ending)
{
	struct ctest_suite *suite = data;
	struct ctest_position *position = &suite->positions.items[test];
	struct ctest_entry *entry = &suite->entries.items[position->entry];
	const char *generated =
		json_string_value(ctest_property(entry, "GENERATED_RESOURCE_SPEC_FILE"));
	struct error ignored;

	if (position->settled)
		return;
	position->settled = true;
	entry->unsettled--;
	if (!entry->running)
		ctest_single_count(suite, entry, false, 0, NULL);
	entry->failed |= ending_is_failure(ending);
	if (entry->program && entry->program->framework->settled)
		entry->program->framework->settled(entry->program->suite, position->inner, ending);
	/* An unreadable file leaves no devices, so the entries that need some are not run. */
	if (generated && ending == ENDING_PASSED && !suite->has_resources)
		ctest_resources_read(suite, generated, &ignored);
}

static void plain_command(void *data, const struct listing *listing, const struct intvec *tests,
			  struct command *command)
{
	struct ctest_suite *suite = data;
	const struct ctest_entry *entry =
		&suite->entries.items[suite->positions.items[*VEC_LAST(tests)].entry];
	struct intvec inner = {0}, set_ups = {0}, clean_ups = {0};
	struct ctest_claims claims = {0};
	struct command base;

	if (entry->argv.len == 0)
		return;
	command_copy(&base, command);
	ctest_entry_command(suite, entry, command);
	if (ctest_resources_fit(suite, entry, true, &claims))
		ctest_resources_export(suite, entry, &claims, &command->env);
	VEC_EACH (test, tests)
		VEC_PUSH(&inner, suite->positions.items[*test].inner);
	if (entry->program) {
		ctest_wrapped_command(&entry->program->wrapped, command);
		entry->program->framework->plain_command(entry->program->suite,
							 &entry->program->listing, &inner, command);
	}
	ctest_fixture_steps(suite, entry, &set_ups, &clean_ups);
	ctest_prepend_set_ups(suite, &set_ups, &base, false, command);
	command_release(&base);
	VEC_RELEASE(&claims);
	VEC_RELEASE(&inner);
	VEC_RELEASE(&set_ups);
	VEC_RELEASE(&clean_ups);
}

/* CTest itself knows the entry's folder, variables and fixtures, and how to judge it. */
static void own_command(void *data, const struct listing *listing, const struct intvec *tests,
			const char *part, struct command *command)
{
	const struct ctest_suite *suite = data;
	const struct strvec *given = &suite->options.selecting;
	const struct ctest_entry *entry;
	struct buf pattern = {0};
	char *stable;

	entry = &suite->entries.items[suite->positions.items[*VEC_LAST(tests)].entry];
	if (entry->whole || tests->len > 1) {
		plain_command(data, listing, tests, command);
		env_unset(&command->env, "CTEST_INTERACTIVE_DEBUG_MODE");
		return;
	}
	strvec_release(&command->argv);
	strvec_push(&command->argv, given->items[0]);
	for (size_t at = 1; at + 1 < given->len; at++)
		if (word_is_among(
			    span_of(given->items[at]),
			    " --preset --presets-file --test-dir --build-dir -C --build-config "))
			strvec_push_each(&command->argv, given->items[at], given->items[at + 1]);
	if (suite->options.resource_file)
		strvec_push_each(&command->argv, "--resource-spec-file",
				 suite->options.resource_file);
	/* What stands for an address or an object's bytes must match those of another build. */
	stable = ctest_stable_name(entry);
	for (const char *at = stable; *at; at++) {
		if (*at == '#' && !string_equals(stable, entry->name)) {
			buf_puts(&pattern, ".*");
			at += strspn(at + 1, "0123456789");
		} else {
			buf_printf(&pattern, "%s%c", strchr("\\^$.[]()|?*+", *at) ? "\\" : "", *at);
		}
	}
	strvec_push(&command->argv, "-R");
	strvec_pushf(&command->argv, "^%s$", buf_string(&pattern));
	strvec_push(&command->argv, "--output-on-failure");
	strvec_push_array(&command->argv, suite->options.passed_on.items);
	buf_release(&pattern);
	free(stable);
}

const struct framework ctest_framework = {
	.name = "ctest",
	.in_own_main = true,
	.summary = {"{percent}% tests passed, {failed} tests failed out of {total}\n",
		    .failure_status = 8},
	.seed = "GTEST_RANDOM_SEED",
	.recognises = recognises,
	.open = open_suite,
	.close = close_suite,
	.start = ctest_start,
	.output = ctest_output,
	.message = ctest_message,
	.readable = ctest_readable,
	.finish = ctest_finish,
	.admits = admits,
	.settled = settled,
	.conclude = ctest_conclude,
	.plain_command = plain_command,
	.own_command = own_command,
};
