#include "frameworks/detect/cmake_cache.h"

#include "base/files.h"
#include "base/text.h"
#include "frameworks/detect/cmake_calls.h"

/* What CMake's own modules declare. Each is empty or has this value, unless it was chosen. */
static const struct {
	const char *pattern, *usual;
} settings[] = {
	{"BUILD_TESTING", "ON"},
	{"CMAKE_BUILD_TYPE", ""},
	{"CMAKE_TOOLCHAIN_FILE", ""},
	{"CMAKE_*_ARCHITECTURES", ""},
	{"CMAKE_*_FLAGS", ""},
	{"CMAKE_*_FLAGS_DEBUG", "-g"},
	{"CMAKE_*_FLAGS_RELEASE", "-O3 -DNDEBUG"},
	{"CMAKE_*_FLAGS_RELWITHDEBINFO", "-O2 -g -DNDEBUG"},
	{"CMAKE_*_FLAGS_MINSIZEREL", "-Os -DNDEBUG"},
	{"CMAKE_*_COMPILER", ""},
};

static struct cmake_variable *find_variable(const struct cmake_cache *cache, struct span name)
{
	int at = strmap_get_span(&cache->positions, name);

	return at < 0 ? NULL : &cache->variables.items[at];
}

static void add_variable(struct cmake_cache *cache, const struct cmake_entry *entry)
{
	struct span name = entry->name;
	struct cmake_variable variable = {span_dup(name), span_dup(entry->type),
					  span_dup(entry->value),
					  xstrdup(buf_string(&entry->help))};
	struct cmake_variable *marked;

	if (string_ends(variable.name, "-ADVANCED") &&
	    (marked = find_variable(cache,
				    (struct span){name.data, name.len - strlen("-ADVANCED")})))
		marked->advanced = true;
	strmap_set(&cache->positions, variable.name, (int)cache->variables.len);
	VEC_PUSH(&cache->variables, variable);
}

static void add_set_default(struct cmake_variable *variable, const struct strvec *arguments)
{
	struct buf value = {0};

	for (size_t at = 1; at < arguments->len; at++) {
		if (string_equals(arguments->items[at], "CACHE")) {
			strvec_push(&variable->defaults, buf_string(&value));
			break;
		}
		buf_printf(&value, "%s%s", at > 1 ? ";" : "", arguments->items[at]);
	}
	buf_release(&value);
}

/* A project's own macro is known by the help that it passes on. One more word is the default. */
static void add_macro_default(struct cmake_variable *variable, const struct strvec *arguments)
{
	for (size_t at = 1; at < arguments->len && *variable->help; at++)
		if (string_equals(arguments->items[at], variable->help))
			strvec_push(&variable->defaults,
				    arguments->len == 3 ? arguments->items[3 - at] : "*");
}

static void add_default(void *cache, const char *command, const struct strvec *arguments)
{
	struct cmake_variable *variable =
		arguments->len ? find_variable(cache, span_of(arguments->items[0])) : NULL;

	if (!variable)
		return;
	if (string_equals(command, "set"))
		add_set_default(variable, arguments);
	else if (string_equals(command, "option") ||
		 string_equals(command, "cmake_dependent_option"))
		strvec_push(&variable->defaults, arguments->len > 2 ? arguments->items[2] : "OFF");
	else
		add_macro_default(variable, arguments);
}

void cmake_cache_load(struct cmake_cache *cache, const struct project *project, const char *folder)
{
	struct buf text = {0};
	struct span lines;

	project_read(project, folder, CMAKE_CACHE, &text);
	lines = buf_span(&text);
	for (struct cmake_entry entry = {0}; cmake_entry_next(&lines, &entry);)
		add_variable(cache, &entry);
	if (cache->variables.len)
		cmake_each_call(project, add_default, cache);
	buf_release(&text);
}

const char *cmake_cache_value(const struct cmake_cache *cache, const char *name)
{
	const struct cmake_variable *variable = find_variable(cache, span_of(name));

	return variable ? variable->value : "";
}

void cmake_cache_release(struct cmake_cache *cache)
{
	VEC_EACH (variable, &cache->variables) {
		free(variable->name);
		free(variable->type);
		free(variable->value);
		free(variable->help);
		strvec_release(&variable->defaults);
	}
	VEC_RELEASE(&cache->variables);
	strmap_release(&cache->positions);
}

static bool may_come_from(const struct cmake_variable *variable, const char *usual)
{
	int truth = cmake_truth(variable->value);

	return wildcard_matches(usual, variable->value) ||
	       (string_equals(variable->type, "BOOL") && truth >= 0 && truth == cmake_truth(usual));
}

/* Of several declarations, as in the branches of an if, any may be the one that ran. */
static enum cmake_origin origin_by_defaults(const struct cmake_variable *variable)
{
	bool possible = false, certain = true;

	VEC_EACH (usual, &variable->defaults) {
		bool fits = may_come_from(variable, *usual);

		possible |= fits;
		certain &= fits && !strchr(*usual, '*');
	}
	return certain ? CMAKE_DEFAULT : possible ? CMAKE_UNCLEAR : CMAKE_CHOSEN;
}

/* Whether CMake would find this compiler by itself. */
static bool is_usual_compiler(const char *path)
{
	static const char *const names[] = {"cc", "c++", "nvcc", NULL};
	char *found = string_index(names, path_name(path)) >= 0
			      ? program_find(path_name(path), NULL, NULL)
			      : NULL;
	bool usual = string_equals(found, path);

	free(found);
	return usual;
}

enum cmake_origin cmake_variable_origin(const struct cmake_variable *variable)
{
	const char *name = variable->name, *type = variable->type, *value = variable->value;

	if (string_equals(variable->help, CMAKE_GIVEN_HELP))
		return CMAKE_CHOSEN;
	if (string_equals(type, "INTERNAL") || string_equals(type, "STATIC") ||
	    string_ends(value, "NOTFOUND"))
		return CMAKE_DEFAULT;
	/* A project's declaration of one of CMake's own is mostly under a condition. */
	if (variable->defaults.len && !string_starts(name, "CMAKE_"))
		return origin_by_defaults(variable);
	for (size_t at = 0; at < COUNT_OF(settings); at++)
		if (wildcard_matches(settings[at].pattern, name))
			return !*value || may_come_from(variable, settings[at].usual) ||
					       is_usual_compiler(value)
				       ? CMAKE_DEFAULT
				       : CMAKE_CHOSEN;
	if (variable->defaults.len)
		return origin_by_defaults(variable);
	/* What remains of the paths and of the advanced ones is the result of a search. */
	return variable->advanced || string_ends(type, "PATH") || string_starts(name, "CMAKE_")
		       ? CMAKE_DEFAULT
		       : CMAKE_UNDECLARED;
}

bool cmake_type_was_given(const struct cmake_variable *variable)
{
	return string_equals(variable->help, CMAKE_GIVEN_HELP) &&
	       !string_equals(variable->type, "UNINITIALIZED");
}
