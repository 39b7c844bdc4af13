/* A test preset. CTest applies its filters and works out its folder and variables for us. */
#include "frameworks/ctest/ctest.h"

#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"

enum {
	FILE_LIMIT = 16 << 20,
	DEPTH_LIMIT = 64
};

struct presets {
	json_t *by_name;
	struct strvec files;
	struct strvec env;
	const char *source_dir, *name;
};

static char *macro_value(const struct presets *presets, const char *file_dir, struct span macro)
{
	char *variable, *value;

	if (span_take(&macro, "$env{") || span_take(&macro, "$penv{")) {
		variable = span_dup(macro);
		value = span_dup(span_of(env_get(&presets->env, variable)));
		free(variable);
		return value;
	}
	if (span_equals(macro, "${sourceParentDir"))
		return path_parent(presets->source_dir);
	return xstrdup(span_equals(macro, "${sourceDir")        ? presets->source_dir
		       : span_equals(macro, "${sourceDirName")  ? path_name(presets->source_dir)
		       : span_equals(macro, "${presetName")     ? presets->name
		       : span_equals(macro, "${fileDir")        ? file_dir
		       : span_equals(macro, "${hostSystemName") ? "Linux"
		       : span_equals(macro, "${pathListSep")    ? ":"
		       : span_equals(macro, "${dollar")         ? "$"
								: NULL);
}

/* NULL for a macro that is not known here. */
static char *expand(const struct presets *presets, const char *file_dir, const char *text)
{
	struct buf out = {0};

	while (*text) {
		const char *end = *text == '$' ? strchr(text, '}') : NULL;
		char *value;

		if (!end) {
			buf_putc(&out, *text++);
			continue;
		}
		value = macro_value(presets, file_dir, (struct span){text, (size_t)(end - text)});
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
	json_array_foreach (json_object_get(root, "testPresets"), i, item) {
		json_object_set_new(item, "fileDir", json_string(file_dir));
		json_object_set(presets->by_name, json_text_at(item, "name"), item);
	}
	json_array_foreach (json_object_get(root, "include"), i, item) {
		char *included = json_is_string(item)
					 ? expand(presets, file_dir, json_string_value(item))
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

/* A preset's own value wins, and then that of its first parent. */
static json_t *inherited(const struct presets *presets, const char *name, const char *section,
			 const char *key, int depth)
{
	json_t *preset = name ? json_object_get(presets->by_name, name) : NULL;
	json_t *value = json_object_get(json_object_get(preset, section), key);
	json_t *parents = json_object_get(preset, "inherits");

	if (value || !parents || depth > DEPTH_LIMIT)
		return value;
	if (json_is_string(parents))
		return inherited(presets, json_string_value(parents), section, key, depth + 1);
	for (size_t i = 0; !value && i < json_array_size(parents); i++)
		value = inherited(presets, json_string_value(json_array_get(parents, i)), section,
				  key, depth + 1);
	return value;
}

static int read_path(const struct presets *presets, const char *section, const char *key,
		     char **path, struct error *err)
{
	const char *text = json_string_value(inherited(presets, presets->name, section, key, 0));
	const json_t *preset = json_object_get(presets->by_name, presets->name);

	if (*path || !text || !*text)
		return 0;
	*path = expand(presets, json_text_at(preset, "fileDir"), text);
	return *path ? 0
		     : refuse_flag(err, key, "the preset's value uses a macro that culprit lacks");
}

static int read_settings(struct ctest_options *options, const struct presets *presets,
			 struct error *err)
{
	static const char *const refused[] = {"repeat", "showOnly", "enableFailover", "testLoad"};
	const char *name = presets->name;
	json_t *jobs = inherited(presets, name, "execution", "jobs", 0);

	if (!json_object_get(presets->by_name, name))
		return refuse_flag(err, "--preset", "culprit cannot read the file that defines it");
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		json_t *value = inherited(presets, name, "execution", refused[i], 0);

		if (value && !json_is_false(value))
			return error_set(err, ERR_USAGE,
					 "cannot honour execution.%s of the preset %s", refused[i],
					 name);
	}
	if (jobs && !options->jobs_given) {
		int count = (int)json_integer_value(jobs);

		options->jobs = count <= 0 ? -1 : count == 1 ? 0 : count;
		options->jobs_given = true;
	}
	if (options->timeout <= 0)
		options->timeout =
			json_number_value(inherited(presets, name, "execution", "timeout", 0));
	options->stop_on_failure |=
		json_is_true(inherited(presets, name, "execution", "stopOnFailure", 0));
	if (read_path(presets, "output", "outputJUnitFile", &options->junit, err) != 0)
		return -1;
	return read_path(presets, "execution", "resourceSpecFile", &options->resource_file, err);
}

/* Points CTest at a folder whose test file only writes down the environment that it sees. */
static int probe_environment(const struct ctest_options *options, const struct suite_setup *setup,
			     struct strvec *env, struct buf *output, struct error *err)
{
	char *folder = path_join(setup->scratch, "preset");
	char *script = path_join(folder, "CTestTestfile.cmake"), *dump = path_join(folder, "env");
	char *text =
		xasprintf("execute_process(COMMAND /usr/bin/env -0 OUTPUT_FILE [=[%s]=])\n", dump);
	struct buf variables = {0};
	struct span rest, variable;
	int rc = dir_create(folder, err);

	if (rc == 0)
		rc = file_write(script, span_of(text), err);
	if (rc == 0)
		rc = ctest_ask(options, setup, (const char *[]){"-N", "--test-dir", folder, NULL},
			       output, err);
	if (rc == 0)
		rc = file_read(dump, FILE_LIMIT, &variables, err);
	for (rest = buf_span(&variables); span_split(&rest, '\0', &variable);)
		strvec_push_owned(env, span_dup(variable));
	tree_remove(folder);
	buf_release(&variables);
	free(text);
	free(dump);
	free(script);
	free(folder);
	return rc;
}

static int probe_folder(struct ctest_options *options, const struct suite_setup *setup,
			struct buf *output, struct error *err)
{
	const char *line;

	if (ctest_ask(options, setup, (const char *[]){"-N", "-R", "^$", NULL}, output, err) != 0) {
		struct buf said = {0};

		text_clean_name(&said, utf8_head(span_trim(buf_span(output)), 500));
		if (said.len > 0)
			error_format(err, ERR_USAGE, "ctest --preset %s: %s", options->preset,
				     said.data);
		buf_release(&said);
		return -1;
	}
	line = strstr(buf_string(output), "Test project ");
	if (line && !options->build_dir) {
		line += strlen("Test project ");
		options->build_dir = xstrndup(line, strcspn(line, "\n"));
	}
	return 0;
}

int ctest_preset_read(struct ctest_options *options, const struct suite_setup *setup,
		      struct error *err)
{
	struct presets presets = {json_object(), .source_dir = setup->command->cwd,
				  .name = options->preset};
	struct buf output = {0};
	int rc = probe_folder(options, setup, &output, err);

	if (rc == 0)
		rc = probe_environment(options, setup, &presets.env, &output, err);
	if (rc == 0) {
		env_difference(&setup->command->env, &presets.env, &options->env);
		load(&presets, presets.source_dir, "CMakePresets.json");
		load(&presets, presets.source_dir, "CMakeUserPresets.json");
		rc = read_settings(options, &presets, err);
	}
	json_decref(presets.by_name);
	strvec_release(&presets.files);
	strvec_release(&presets.env);
	buf_release(&output);
	return rc;
}
