/* A test preset. CTest applies its filters and names its folder, but shows nothing else of it. */
#include "frameworks/ctest/ctest.h"

#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"

enum {
	FILE_LIMIT = 16 << 20,
	DEPTH_LIMIT = 64
};

struct presets {
	json_t *tests, *configurations; /* by name */
	struct strvec files;
	const struct command *command;
	const char *name;
	json_t *test;      /* the chosen one, with all that it inherits */
	json_t *configure; /* likewise */
	json_t *variables; /* of both, unexpanded */
};

static char *expand(const struct presets *presets, const char *file_dir, const char *text,
		    int depth);

static char *variable_value(const struct presets *presets, const char *file_dir, struct span name,
			    bool inherited_only, int depth)
{
	char *key = span_dup(name);
	const char *own = inherited_only ? NULL : json_text_at(presets->variables, key);
	char *value = own ? expand(presets, file_dir, own, depth + 1)
			  : span_dup(span_of(env_get(&presets->command->env, key)));

	free(key);
	return value;
}

static char *macro_value(const struct presets *presets, const char *file_dir, struct span macro,
			 int depth)
{
	const char *source_dir = presets->command->cwd;
	const struct {
		const char *name, *value;
	} plain[] = {
		{"${sourceDir", source_dir},
		{"${sourceDirName", path_name(source_dir)},
		{"${presetName", presets->name},
		{"${generator", json_text_at(presets->configure, "generator")},
		{"${fileDir", file_dir},
		{"${hostSystemName", "Linux"},
		{"${pathListSep", ":"},
		{"${dollar", "$"},
	};

	if (span_take(&macro, "$env{"))
		return variable_value(presets, file_dir, macro, false, depth);
	if (span_take(&macro, "$penv{"))
		return variable_value(presets, file_dir, macro, true, depth);
	if (span_equals(macro, "${sourceParentDir"))
		return path_parent(source_dir);
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		if (span_equals(macro, plain[i].name))
			return span_dup(span_of(plain[i].value));
	return NULL;
}

/* NULL for a macro that is not known here. */
static char *expand(const struct presets *presets, const char *file_dir, const char *text,
		    int depth)
{
	struct buf out = {0};

	while (*text) {
		bool macro = string_starts(text, "${") || string_starts(text, "$env{") ||
			     string_starts(text, "$penv{");
		const char *end = macro && depth < DEPTH_LIMIT ? strchr(text, '}') : NULL;
		char *value;

		if (!end) {
			buf_putc(&out, *text++);
			continue;
		}
		value = macro_value(presets, file_dir, (struct span){text, (size_t)(end - text)},
				    depth);
		if (!value) {
			buf_release(&out);
			return NULL;
		}
		buf_puts(&out, value);
		free(value);
		text = end + 1;
	}
	return buf_detach(&out);
}

static void index_presets(json_t *by_name, const json_t *list, const char *file_dir)
{
	json_t *item;
	size_t i;

	json_array_foreach (list, i, item) {
		json_object_set_new(item, "fileDir", json_string(file_dir));
		json_object_set(by_name, json_text_at(item, "name"), item);
	}
}

/* CTest has already read the files, and said what is wrong with them. */
static void load(struct presets *presets, const char *folder, const char *name)
{
	char *joined = path_join(folder, name), *path = path_absolute(joined);
	char *file_dir = path_parent(path);
	json_t *root = NULL, *item;
	struct buf text = {0};
	size_t i;

	if (!strvec_contains(&presets->files, path) &&
	    text_file_read(path, FILE_LIMIT, &text, NULL) == 0)
		root = json_loadb(buf_string(&text), text.len, 0, NULL);
	strvec_push(&presets->files, path);
	index_presets(presets->tests, json_object_get(root, "testPresets"), file_dir);
	index_presets(presets->configurations, json_object_get(root, "configurePresets"), file_dir);
	json_array_foreach (json_object_get(root, "include"), i, item) {
		char *included = json_is_string(item)
					 ? expand(presets, file_dir, json_string_value(item), 0)
					 : NULL;

		if (included)
			load(presets, file_dir, included);
		free(included);
	}
	json_decref(root);
	buf_release(&text);
	free(file_dir);
	free(path);
	free(joined);
}

/* Adds the preset over its parents; of those, the first wins. */
static void inherit(json_t *into, const json_t *by_name, const char *name, int depth)
{
	json_t *preset = name ? json_object_get(by_name, name) : NULL;
	json_t *parents = json_object_get(preset, "inherits"), *copy;

	if (!preset || depth > DEPTH_LIMIT)
		return;
	inherit(into, by_name, json_string_value(parents), depth + 1);
	for (size_t i = json_array_size(parents); i-- > 0;)
		inherit(into, by_name, json_string_value(json_array_get(parents, i)), depth + 1);
	copy = json_deep_copy(preset);
	json_object_update_recursive(into, copy);
	json_decref(copy);
}

static void resolve(struct presets *presets)
{
	inherit(presets->test, presets->tests, presets->name, 0);
	inherit(presets->configure, presets->configurations,
		json_text_at(presets->test, "configurePreset"), 0);
	if (!json_is_false(json_object_get(presets->test, "inheritConfigureEnvironment")))
		json_object_update(presets->variables,
				   json_object_get(presets->configure, "environment"));
	json_object_update(presets->variables, json_object_get(presets->test, "environment"));
}

/* Leaves *value alone when it is set already, or the preset has no such text. */
static int read_text(const struct presets *presets, const json_t *section, const char *key,
		     char **value, struct error *err)
{
	if (*value || !json_text_at(section, key))
		return 0;
	*value = expand(presets, json_text_at(presets->test, "fileDir"), json_text_at(section, key),
			0);
	return *value ? 0
		      : refuse_flag(err, key, "the preset's value uses a macro that culprit lacks");
}

static int read_variables(struct ctest_options *options, const struct presets *presets,
			  struct error *err)
{
	const char *name, *configuration = json_text_at(presets->test, "configuration");
	json_t *unexpanded;

	json_object_foreach (presets->variables, name, unexpanded) {
		char *value = NULL;

		if (read_text(presets, presets->variables, name, &value, err) != 0)
			return -1;
		if (value)
			env_set(&options->env, name, value);
		free(value);
	}
	if (configuration && !env_get(&options->env, "CMAKE_CONFIG_TYPE"))
		env_set(&options->env, "CMAKE_CONFIG_TYPE", configuration);
	return 0;
}

static int read_settings(struct ctest_options *options, const struct presets *presets,
			 struct error *err)
{
	static const char *const refused[] = {"showOnly", "enableFailover"};
	const json_t *execution = json_object_get(presets->test, "execution");
	const json_t *repeat = json_object_get(execution, "repeat");

	if (json_object_size(presets->test) == 0)
		return refuse_flag(err, "--preset", "culprit cannot read the file that defines it");
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		json_t *value = json_object_get(execution, refused[i]);

		if (value && !json_is_false(value))
			return error_set(err, ERR_USAGE,
					 "cannot honour execution.%s of the preset %s", refused[i],
					 presets->name);
	}
	if (json_object_get(execution, "jobs") && options->jobs == CTEST_JOBS_UNSET)
		options->jobs = (int)json_int_at(execution, "jobs");
	if (repeat && !options->repeat.times &&
	    ctest_repeat_read(options, span_of(json_text_at(repeat, "mode")),
			      (int)json_int_at(repeat, "count"), err) != 0)
		return -1;
	if (options->test_load == 0)
		options->test_load = (int)json_int_at(execution, "testLoad");
	if (options->timeout <= 0)
		options->timeout = json_number_at(execution, "timeout");
	options->stop_on_failure |= json_true_at(execution, "stopOnFailure");
	if (read_text(presets, json_object_get(presets->test, "output"), "outputJUnitFile",
		      &options->junit, err) != 0 ||
	    read_text(presets, execution, "resourceSpecFile", &options->resource_file, err) != 0)
		return -1;
	return read_variables(options, presets, err);
}

/* Whether --test-dir beats the preset's folder depends on CTest's version, so CTest is asked. */
static int ask_for_folder(struct ctest_options *options, const struct suite_setup *setup,
			  struct error *err)
{
	struct buf output = {0}, said = {0};
	int rc = ctest_ask(options, setup, (const char *[]){"-N", "-R", "^$", NULL}, &output, err);
	const char *line = strstr(buf_string(&output), "Test project ");

	if (line) {
		line += strlen("Test project ");
		string_replace(&options->build_dir, xstrndup(line, strcspn(line, "\n")));
	} else if (rc != 0 && output.len > 0) {
		text_clean_name(&said, (struct span){output.data, strcspn(output.data, "\n")});
		error_format(err, ERR_USAGE, "ctest --preset %s: %s", options->preset,
			     buf_string(&said));
	}
	buf_release(&output);
	buf_release(&said);
	return line ? 0 : rc;
}

static int find_folder(struct ctest_options *options, const struct suite_setup *setup,
		       struct presets presets, struct error *err)
{
	char *folder = NULL;
	struct error ignored;
	int rc = 0;

	presets.name = json_text_at(presets.test, "configurePreset");
	read_text(&presets, presets.configure, "binaryDir", &folder, &ignored);
	if (folder)
		string_replace(&folder, path_join(setup->command->cwd, folder));
	/* Asking would run the custom commands there. */
	if (options->build_dir || !folder || !ctest_has_custom_file(folder))
		rc = ask_for_folder(options, setup, err);
	if (!options->build_dir)
		options->build_dir = xstrdup(folder);
	free(folder);
	return rc;
}

int ctest_preset_read(struct ctest_options *options, const struct suite_setup *setup,
		      struct error *err)
{
	struct presets presets = {.command = setup->command, .name = options->preset};
	json_t **objects[] = {&presets.tests, &presets.configurations, &presets.test,
			      &presets.configure, &presets.variables};
	int rc;

	for (size_t i = 0; i < COUNT_OF(objects); i++)
		*objects[i] = json_object();
	if (options->presets_file) {
		load(&presets, setup->command->cwd, options->presets_file);
	} else {
		load(&presets, setup->command->cwd, "CMakePresets.json");
		load(&presets, setup->command->cwd, "CMakeUserPresets.json");
	}
	resolve(&presets);
	rc = find_folder(options, setup, presets, err);
	if (rc == 0)
		rc = read_settings(options, &presets, err);
	for (size_t i = 0; i < COUNT_OF(objects); i++)
		json_decref(*objects[i]);
	strvec_release(&presets.files);
	return rc;
}
