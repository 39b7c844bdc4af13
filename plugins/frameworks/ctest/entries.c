/* CTest's entries, from --show-only=json-v1. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"

json_t *ctest_property(const struct ctest_entry *entry, const char *name)
{
	return json_object_get(entry->properties, name);
}

bool ctest_lists_overlap(const json_t *first, const json_t *second)
{
	for (size_t i = 0; i < json_array_size(first); i++)
		for (size_t j = 0; j < json_array_size(second); j++)
			if (json_equal(json_array_get(first, i), json_array_get(second, j)))
				return true;
	return false;
}

int ctest_processors(const struct ctest_entry *entry)
{
	return (int)MAX(json_integer_value(ctest_property(entry, "PROCESSORS")), 1);
}

double ctest_timeout(const struct ctest_suite *suite, const struct ctest_entry *entry)
{
	const json_t *own = ctest_property(entry, "TIMEOUT");

	if (json_number_value(own) > 0)
		return json_number_value(own);
	return own && suite->zero_timeout_is_none ? -1 : suite->options.timeout;
}

static int ask_for_document(const struct ctest_suite *suite, json_t **document, struct buf *output,
			    struct error *err)
{
	const char *text, *start;

	if (ctest_ask(&suite->options, suite->setup, (const char *[]){"--show-only=json-v1", NULL},
		      output, err) != 0)
		return -1;
	/* Test files may print before it, and CTest may complain after it. */
	text = buf_string(output);
	start = string_starts(text, "{\n") ? text : strstr(text, "\n{\n");
	*document = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
	if (!*document && !span_find(buf_span(output), "No test"))
		return error_set(err, ERR_SYSTEM,
				 "ctest gave no list of tests; it must be 3.14 or later");
	return 0;
}

static void read_command(struct ctest_entry *entry, const json_t *test)
{
	json_t *word;
	size_t i;

	json_array_foreach (json_object_get(test, "command"), i, word)
		if (json_is_string(word))
			strvec_push(&entry->argv, json_string_value(word));
}

static void read_entry(struct ctest_suite *suite, const json_t *test)
{
	const json_t *graph = json_object_get(suite->document, "backtraceGraph");
	const json_t *trace = json_object_get(test, "backtrace");
	struct ctest_entry entry = {json_text_at(test, "name"), (int)suite->entries.len + 1,
				    .properties = json_object()};
	json_t *item;
	size_t i;

	read_command(&entry, test);
	json_array_foreach (json_object_get(test, "properties"), i, item)
		json_object_set(entry.properties, json_text_at(item, "name"),
				json_object_get(item, "value"));
	if (trace) {
		item = json_array_get(json_object_get(graph, "nodes"), json_integer_value(trace));
		entry.file = json_string_value(
			json_array_get(json_object_get(graph, "files"), json_int_at(item, "file")));
		entry.line = (int)json_int_at(item, "line");
	}
	if (ctest_property(&entry, "FIXTURES_SETUP") || ctest_property(&entry, "FIXTURES_CLEANUP"))
		VEC_PUSH(&suite->fixture_steps, (int)suite->entries.len);
	entry.name = entry.name ? entry.name : "";
	VEC_PUSH(&suite->entries, entry);
}

/* A name stands for every entry that has it, and for none if it was not selected. */
static void link_dependencies(struct ctest_suite *suite)
{
	int *next_twin = xcalloc(suite->entries.len + 1, sizeof(int));
	struct strmap by_name = {0};
	json_t *name;
	size_t i;

	for (i = suite->entries.len; i-- > 0;) {
		next_twin[i] = strmap_get(&by_name, suite->entries.items[i].name);
		strmap_set(&by_name, suite->entries.items[i].name, (int)i);
	}
	VEC_EACH (entry, &suite->entries)
		json_array_foreach (ctest_property(entry, "DEPENDS"), i, name)
			for (int other =
				     strmap_get_span(&by_name, span_of(json_string_value(name)));
			     other >= 0; other = next_twin[other])
				VEC_PUSH(&entry->depends, other);
	strmap_release(&by_name);
	free(next_twin);
}

/* Gives an entry that can never start, or NULL. */
static const struct ctest_entry *find_cycle(const struct ctest_suite *suite)
{
	bool *can_start = xcalloc(suite->entries.len + 1, sizeof(bool)), progress = true;
	const struct ctest_entry *stuck = NULL;

	while (progress) {
		progress = false;
		stuck = NULL;
		for (size_t i = 0; i < suite->entries.len; i++) {
			bool ready = true;

			if (can_start[i])
				continue;
			VEC_EACH (other, &suite->entries.items[i].depends)
				ready &= can_start[*other];
			can_start[i] = ready;
			progress |= ready;
			stuck = ready ? stuck : &suite->entries.items[i];
		}
	}
	free(can_start);
	return stuck;
}

static bool zero_timeout_is_none(const struct ctest_suite *suite)
{
	bool used = false, newer;
	char *version;

	VEC_EACH (entry, &suite->entries)
		used |= ctest_property(entry, "TIMEOUT") &&
			json_number_value(ctest_property(entry, "TIMEOUT")) == 0;
	if (!used)
		return false;
	version = ctest_version(&suite->options, suite->setup);
	newer = strverscmp(version, "3.27") >= 0;
	free(version);
	return newer;
}

/* Entries keep their numbers when others are left out, and only the printed list has those. */
static int ask_for_numbers(struct ctest_suite *suite, struct buf *output, struct error *err)
{
	struct span rest, line;
	size_t next = 0;

	if (ctest_ask(&suite->options, suite->setup, (const char *[]){"-N", NULL}, output, err))
		return -1;
	rest = buf_span(output);
	while (next < suite->entries.len && span_split(&rest, '\n', &line)) {
		const char *mark = span_starts(line, "  Test ") ? span_find(line, "#") : NULL;

		if (mark)
			suite->entries.items[next++].number = (int)strtol(mark + 1, NULL, 10);
	}
	buf_truncate(output, 0);
	return 0;
}

int ctest_entries_read(struct ctest_suite *suite, struct buf *output, struct error *err)
{
	const struct ctest_entry *stuck;
	json_t *test;
	size_t i;

	if (ask_for_document(suite, &suite->document, output, err) != 0)
		return -1;
	buf_truncate(output, 0);
	json_array_foreach (json_object_get(suite->document, "tests"), i, test)
		read_entry(suite, test);
	if (suite->options.selects && suite->entries.len && !suite->setup->foreign_root &&
	    ask_for_numbers(suite, output, err) != 0)
		return -1;
	VEC_EACH (entry, &suite->entries)
		suite->highest_number = MAX(suite->highest_number, entry->number);
	link_dependencies(suite);
	if ((stuck = find_cycle(suite)))
		return error_set(err, ERR_USAGE,
				 "the CTest entry %s waits on a cycle of dependencies",
				 stuck->name);
	suite->zero_timeout_is_none = zero_timeout_is_none(suite);
	return 0;
}

void ctest_entry_find_program(struct ctest_suite *suite, struct ctest_entry *entry)
{
	json_t *document = NULL, *test;
	struct buf output = {0};
	struct error ignored;

	ask_for_document(suite, &document, &output, &ignored);
	test = json_array_get(json_object_get(document, "tests"), entry - suite->entries.items);
	if (string_equals(json_text_at(test, "name"), entry->name))
		read_command(entry, test);
	json_decref(document);
	buf_release(&output);
}

static bool modify_variable(struct strvec *env, const struct strvec *before, const char *name,
			    struct span operation, const char *value)
{
	const char *old = env_get(env, name), *separator = "";
	char *joined;

	if (span_equals(operation, "reset"))
		value = env_get(before, name);
	if (span_equals(operation, "unset") || !value) {
		env_unset(env, name);
		return true;
	}
	if (span_equals(operation, "set") || span_equals(operation, "reset")) {
		env_set(env, name, value);
		return true;
	}
	if (span_take(&operation, "path_list_"))
		separator = ":";
	else if (span_take(&operation, "cmake_list_"))
		separator = ";";
	else if (!span_take(&operation, "string_"))
		return false;
	if (!old || !*old)
		old = separator = "";
	if (span_equals(operation, "append"))
		joined = xasprintf("%s%s%s", old, separator, value);
	else if (span_equals(operation, "prepend"))
		joined = xasprintf("%s%s%s", value, separator, old);
	else
		return false;
	env_set(env, name, joined);
	free(joined);
	return true;
}

static bool modify_environment(struct strvec *env, const json_t *changes)
{
	struct strvec before = {0};
	bool valid = true;

	strvec_push_array(&before, changes ? env->items : NULL);
	for (size_t i = 0; valid && i < json_array_size(changes); i++) {
		const char *text = json_string_value(json_array_get(changes, i));
		const char *equals = text ? strchr(text, '=') : NULL;
		const char *colon = equals ? strchr(equals, ':') : NULL;
		char *name = colon ? xstrndup(text, (size_t)(equals - text)) : NULL;

		valid = name &&
			modify_variable(env, &before, name,
					(struct span){equals + 1, (size_t)(colon - equals - 1)},
					colon + 1);
		free(name);
	}
	strvec_release(&before);
	return valid;
}

bool ctest_entry_command(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 struct command *command)
{
	const char *folder = json_string_value(ctest_property(entry, "WORKING_DIRECTORY"));
	struct strvec variables = {0};
	json_t *variable;
	size_t i;

	strvec_release(&command->argv);
	strvec_push_array(&command->argv, entry->argv.items);
	string_replace(&command->cwd, path_join(suite->options.build_dir, folder ? folder : "."));
	json_array_foreach (ctest_property(entry, "ENVIRONMENT"), i, variable)
		if (json_string_length(variable) > 0)
			strvec_push(&variables, json_string_value(variable));
	env_apply(&command->env, &suite->options.env);
	env_apply(&command->env, &variables);
	strvec_release(&variables);
	return modify_environment(&command->env, ctest_property(entry, "ENVIRONMENT_MODIFICATION"));
}
