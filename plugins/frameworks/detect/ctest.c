#include "frameworks/detect/project.h"

#include "base/files.h"
#include "base/shape.h"
#include "base/text.h"
#include "frameworks/detect/cmake_options.h"

/* Without a number, make would start every job at once. */
#define IN_PARALLEL " --parallel $(nproc)"

enum {
	DEEPEST_NESTING = 8
};

enum preset_kind {
	PRESET_CONFIGURE,
	PRESET_BUILD,
	PRESET_TEST,
	PRESET_KINDS
};

/* An array of each kind. CMakeUserPresets.json is left out, since CI does not have it. */
struct presets {
	json_t *lists[PRESET_KINDS];
};

static void load_presets(struct presets *presets, const struct project *project, const char *path,
			 int depth)
{
	static const char *const keys[] = {"configurePresets", "buildPresets", "testPresets"};
	char *folder = path_parent(path);
	struct buf text = {0};
	json_t *file = NULL, *included;
	size_t at;

	if (depth < DEEPEST_NESTING && project_read(project, ".", path, &text))
		file = json_loads(buf_string(&text), 0, NULL);
	for (size_t kind = 0; kind < PRESET_KINDS; kind++)
		json_array_extend(presets->lists[kind], json_object_get(file, keys[kind]));
	json_array_foreach (json_object_get(file, "include"), at, included) {
		char *next = path_join(folder,
				       json_is_string(included) ? json_string_value(included) : "");

		load_presets(presets, project, next, depth + 1);
		free(next);
	}
	json_decref(file);
	buf_release(&text);
	free(folder);
}

/* The value of `key` in the preset called `name`, or in one that it inherits from. */
static const char *preset_text(const json_t *list, const char *name, const char *key, int depth)
{
	const json_t *preset = NULL, *parents;
	const char *text;

	for (size_t i = 0; name && i < json_array_size(list) && depth < DEEPEST_NESTING; i++)
		if (string_equals(json_text_at(json_array_get(list, i), "name"), name))
			preset = json_array_get(list, i);
	text = json_text_at(preset, key);
	parents = json_object_get(preset, "inherits");
	if (!text && json_is_string(parents))
		text = preset_text(list, json_string_value(parents), key, depth + 1);
	for (size_t i = 0; !text && i < json_array_size(parents); i++)
		text = preset_text(list, json_string_value(json_array_get(parents, i)), key,
				   depth + 1);
	return text;
}

/* The names that can be given to --preset: all, or those that belong to `configure`. */
static void list_presets(const json_t *list, const char *configure, struct strvec *names)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *name = json_text_at(json_array_get(list, i), "name");
		const char *own = preset_text(list, name, "configurePreset", 0);

		if (own && !json_true_at(json_array_get(list, i), "hidden") &&
		    (!configure || string_equals(own, configure)))
			strvec_push(names, name);
	}
}

/* Relative to the root; NULL when it takes more than the usual macros to tell. */
static char *preset_folder(const struct presets *presets, const char *configure)
{
	struct span rest =
		span_of(preset_text(presets->lists[PRESET_CONFIGURE], configure, "binaryDir", 0));
	struct buf folder = {0};

	span_take(&rest, "${sourceDir}/");
	while (rest.len && (rest.data[0] != '$' || span_starts(rest, "${presetName}"))) {
		if (span_take(&rest, "${presetName}")) {
			buf_puts(&folder, configure);
		} else {
			buf_putc(&folder, rest.data[0]);
			rest = span_from(rest, 1);
		}
	}
	if (folder.len && !rest.len)
		return buf_detach(&folder);
	buf_release(&folder);
	return NULL;
}

static bool is_configured(const struct project *project, const char *folder)
{
	return folder && project_has_file(project, folder, "CMakeCache.txt");
}

static void add_words(struct buf *command, const char *plain, const char *quoted)
{
	buf_puts(command, plain);
	shell_quote(command, quoted);
}

static char *preset_build_command(const struct presets *presets, const char *configure)
{
	char *folder = preset_folder(presets, configure);
	struct strvec builds = {0};
	struct buf command = {0};

	list_presets(presets->lists[PRESET_BUILD], configure, &builds);
	if (builds.len || folder) {
		add_words(&command, "cmake --preset ", configure);
		add_words(&command,
			  builds.len ? " && cmake --build --preset " : " && cmake --build ",
			  builds.len ? builds.items[0] : folder);
		buf_puts(&command, IN_PARALLEL);
	}
	strvec_release(&builds);
	free(folder);
	return command.len ? buf_detach(&command) : NULL;
}

/* Moves `chosen` out of `names`, and mentions what remains. */
static char *reason_with_others(const char *reason, struct strvec *names, size_t chosen)
{
	struct buf text = {0};

	strvec_remove(names, chosen);
	buf_printf(&text, "%s%s", reason, names->len ? " The others are: " : "");
	strvec_join(names, ", ", &text);
	return buf_detach(&text);
}

/* The first that has been configured here, or else the first. */
static void add_preset_suite(struct project *project, const struct presets *presets,
			     struct strvec *names)
{
	const json_t *tests = presets->lists[PRESET_TEST];
	struct found_suite *suite = project_add_suite(project, "ctest", NULL);
	size_t chosen = 0;

	for (size_t i = names->len; i-- > 0;) {
		char *folder = preset_folder(
			presets, preset_text(tests, names->items[i], "configurePreset", 0));

		chosen = is_configured(project, folder) ? i : chosen;
		free(folder);
	}
	strvec_push_each(&suite->command, "ctest", "--preset", names->items[chosen]);
	project->build = preset_build_command(
		presets, preset_text(tests, names->items[chosen], "configurePreset", 0));
	suite->reason = reason_with_others("A test preset of CMakePresets.json.", names, chosen);
}

static bool find_preset(struct project *project)
{
	struct presets presets = {{json_array(), json_array(), json_array()}};
	struct strvec names = {0};
	bool found;

	load_presets(&presets, project, "./CMakePresets.json", 0);
	list_presets(presets.lists[PRESET_TEST], NULL, &names);
	found = names.len > 0;
	if (found)
		add_preset_suite(project, &presets, &names);
	for (size_t kind = 0; kind < PRESET_KINDS; kind++)
		json_decref(presets.lists[kind]);
	strvec_release(&names);
	return found;
}

static char *folder_build_command(struct project *project, const char *folder)
{
	struct cmake_cache cache = {0};
	struct buf command = {0};
	const char *source;
	char *home;

	cmake_cache_load(&cache, project, folder);
	source = cmake_cache_value(&cache, "CMAKE_HOME_DIRECTORY");
	home = path_absolute(*source ? source : project->root);
	source = path_below(home, project->root);
	add_words(&command, "cmake -S ", source && *source ? source : ".");
	add_words(&command, " -B ", folder);
	cmake_put_options(&command, &cache, project);
	add_words(&command, " && cmake --build ", folder);
	buf_puts(&command, IN_PARALLEL);
	free(home);
	cmake_cache_release(&cache);
	return buf_detach(&command);
}

static bool sources_enable_testing(const struct project *project)
{
	struct buf text = {0};
	bool enabled = project_read(project, ".", "CMakeLists.txt", &text) &&
		       (strcasestr(buf_string(&text), "enable_testing") ||
			strcasestr(buf_string(&text), "include(CTest)"));

	buf_release(&text);
	return enabled;
}

static bool find_build_folder(struct project *project)
{
	struct strvec built = {0}, tested = {0};
	const char *reason = "A build folder with CTest's files.";
	bool found;

	VEC_EACH (folder, &project->folders) {
		if (!is_configured(project, *folder))
			continue;
		strvec_push(&built, *folder);
		if (project_has_file(project, *folder, "CTestTestfile.cmake"))
			strvec_push(&tested, *folder);
	}
	if (!built.len && sources_enable_testing(project)) {
		reason = "CMakeLists.txt enables testing. Build the project before the first run.";
		strvec_push(&tested, "build");
	}
	found = tested.len > 0;
	if (found || built.len)
		project->build = folder_build_command(project, (found ? tested : built).items[0]);
	if (found) {
		struct found_suite *suite = project_add_suite(project, "ctest", NULL);

		strvec_push_each(&suite->command, "ctest", "--test-dir", tested.items[0]);
		suite->reason = reason_with_others(reason, &tested, 0);
	}
	strvec_release(&built);
	strvec_release(&tested);
	return found;
}

bool project_find_ctest(struct project *project)
{
	return find_preset(project) || find_build_folder(project);
}
