#include "config/profile.h"

#include "base/text.h"
#include "config/sieve.h"

enum {
	PROFILE_VERSION = 1
};

static const char *const merge_names[] = {"replace",   "keep",   "comma-list", "space-list",
					  "flag-list", "remove", NULL};
static const char *const role_names[] = {
	"",           "exit",  "hint",     "wrapper",    "follow-on",   "error",       "fatal",
	"sticky",     "dump",  "fault",    "sanitizer",  "harmless",    "detail",      "frame",
	"end",        "stack", "activity", "test-start", "test-passed", "test-failed", "run-start",
	"run-passed", "guess", NULL};
static const char *const extent_names[] = {"line", "indented", "paragraph", "block", NULL};
static const char *const flag_names[] = {"masked",   "vague",     "precise", "thrown", "keep",
					 "headline", "part",      "device",  "python", "current",
					 "advice",   "free-text", "stopped", "shown",  NULL};

// clang-format off
static const struct shape switch_shape = SHAPE(struct debug_switch,
	FIELD_OF(struct debug_switch, classes, FLAGS, switch_class_names),
	FIELD(struct debug_switch, variable, STRING),
	FIELD(struct debug_switch, value, STRING),
	FIELD_OF(struct debug_switch, merge, ENUM, merge_names),
	FIELD(struct debug_switch, unless_set, STRING),
	FIELD(struct debug_switch, if_holds, STRING),
	FIELD(struct debug_switch, downloads, STRING));

static const struct shape seed_shape = SHAPE(struct seed_variable,
	FIELD(struct seed_variable, variable, STRING),
	FIELD(struct seed_variable, min, INT64),
	FIELD(struct seed_variable, max, INT64),
	FIELD(struct seed_variable, means_random, STRING));

static const struct shape status_shape = SHAPE(struct gpu_status,
	FIELD(struct gpu_status, code, INT),
	FIELD(struct gpu_status, names, STRINGS),
	FIELD(struct gpu_status, text, STRING),
	FIELD_OF(struct gpu_status, kind, ENUM, cause_kind_names),
	FIELD(struct gpu_status, sticky, BOOL),
	FIELD(struct gpu_status, follow_on, BOOL));

static const struct shape regex_shape = SHAPE(struct regex,
	{"match", FIELD_STRING, offsetof(struct regex, source), NULL});

static const struct shape pattern_shape = SHAPE(struct pattern,
	{"match", FIELD_STRING, offsetof(struct pattern, match.source), NULL},
	FIELD(struct pattern, needles, STRINGS),
	FIELD_OF(struct pattern, role, ENUM, role_names),
	FIELD_OF(struct pattern, kind, ENUM, cause_kind_names),
	FIELD_OF(struct pattern, flags, FLAGS, flag_names),
	FIELD_OF(struct pattern, extent, ENUM, extent_names),
	FIELD(struct pattern, opens, STRING),
	FIELD(struct pattern, inside, STRING));

static const struct shape origin_shape = SHAPE(struct origin,
	FIELD(struct origin, path, STRING),
	FIELD_OF(struct origin, kind, ENUM, cause_kind_names));

static const struct shape profile_shape = SHAPE(struct profile,
	FIELD(struct profile, version, INT),
	FIELD(struct profile, name, STRING),
	FIELD_OF(struct profile, switches, LIST, &switch_shape),
	FIELD_OF(struct profile, rejections, LIST, &regex_shape),
	FIELD_OF(struct profile, seeds, LIST, &seed_shape),
	FIELD(struct profile, variables, STRINGS),
	FIELD(struct profile, selectors, STRINGS),
	FIELD(struct profile, incidentals, STRINGS),
	FIELD(struct profile, machine_variables, STRINGS),
	FIELD(struct profile, search_paths, STRINGS),
	FIELD_OF(struct profile, statuses, LIST, &status_shape),
	FIELD_OF(struct profile, prefixes, LIST, &regex_shape),
	FIELD_OF(struct profile, patterns, LIST, &pattern_shape),
	FIELD_OF(struct profile, origins, LIST, &origin_shape),
	FIELD_OF(struct profile, memory_skips, LIST, &regex_shape),
	FIELD_OF(struct profile, dependency_skips, LIST, &regex_shape),
	FIELD_OF(struct profile, bare_reports, LIST, &regex_shape),
	FIELD_OF(struct profile, wrappers, LIST, &regex_shape),
	FIELD_OF(struct profile, places, LIST, &regex_shape),
	FIELD_OF(struct profile, continuations, LIST, &regex_shape),
	FIELD_OF(struct profile, breaks, LIST, &regex_shape),
	FIELD(struct profile, framework_paths, STRINGS),
	FIELD(struct profile, framework_functions, STRINGS));
// clang-format on

static int check_object(const struct shape *shape, const json_t *object, struct error *err);

static int unknown_word(const char *what, const char *typed, const char *const *known,
			struct error *err)
{
	const char *nearest = nearest_word(typed, known);
	struct buf listed = {0};

	if (nearest && *nearest)
		return error_set(err, ERR_USAGE, "unknown %s \"%s\"; did you mean \"%s\"?", what,
				 typed, nearest);
	for (; *known; known++)
		buf_printf(&listed, "%s%s", listed.len ? ", " : "", *known);
	error_format(err, ERR_USAGE, "unknown %s \"%s\"; expected one of %s", what, typed,
		     buf_string(&listed));
	buf_release(&listed);
	return -1;
}

/* Checks a field's value, or one item of it if the field is a list. */
static int check_value(const struct field *field, const json_t *value, struct error *err)
{
	if (field->type == FIELD_LIST)
		return check_object(field->detail, value, err);
	if (field->type == FIELD_BOOL)
		return json_is_boolean(value) ? 0
					      : error_set(err, ERR_USAGE, "expected true or false");
	if (field->type == FIELD_INT || field->type == FIELD_INT64)
		return json_is_integer(value)
			       ? 0
			       : error_set(err, ERR_USAGE, "expected a whole number");
	if (!json_is_string(value))
		return error_set(err, ERR_USAGE, "expected a string");
	if (field->detail && string_index(field->detail, json_string_value(value)) < 0)
		return unknown_word("value", json_string_value(value), field->detail, err);
	return 0;
}

static int check_field(const struct field *field, const json_t *value, struct error *err)
{
	if (field->type != FIELD_LIST && field->type != FIELD_STRINGS && field->type != FIELD_FLAGS)
		return check_value(field, value, err) ? error_context(err, "%s", field->key) : 0;
	if (!json_is_array(value))
		return error_set(err, ERR_USAGE, "%s: expected an array", field->key);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (check_value(field, json_array_get(value, i), err))
			return error_context(err, "%s[%zu]", field->key, i);
	return 0;
}

static int unknown_key(const struct shape *shape, const char *key, struct error *err)
{
	struct strvec known = {0};

	for (const struct field *field = shape->fields; field->key; field++)
		strvec_push(&known, field->key);
	strvec_push(&known, "note");
	unknown_word("key", key, (const char *const *)known.items, err);
	strvec_release(&known);
	return -1;
}

static int check_object(const struct shape *shape, const json_t *object, struct error *err)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return error_set(err, ERR_USAGE, "expected an object");
	json_object_foreach ((json_t *)object, key, value) {
		const struct field *field = shape->fields;

		while (field->key && strcmp(field->key, key) != 0)
			field++;
		if (field->key && check_field(field, value, err))
			return -1;
		if (!field->key && strcmp(key, "note") != 0)
			return unknown_key(shape, key, err);
	}
	return 0;
}

static bool is_variable_name(const char *name)
{
	return name && *name && !strchr(name, '=');
}

static const char *switch_problem(const struct debug_switch *item)
{
	if (!item->classes || !item->value || !is_variable_name(item->variable))
		return "needs \"classes\", a \"variable\" without =, and a \"value\"";
	if (item->merge != MERGE_REMOVE && strstr(item->value, "skip_abort"))
		return "skip_abort hides GPU faults from the program, so a faulty test would pass";
	if (string_starts(item->value, "${dir}") && strstr(item->value, ".."))
		return "a path below ${dir} cannot hold ..";
	if (item->downloads &&
	    (!string_starts(item->value, "${dir}") || !string_ends(item->value, "/") ||
	     !*item->downloads || *item->downloads == '/' || strstr(item->downloads, "..")))
		return "\"downloads\" must be a relative path inside a folder below ${dir}";
	return NULL;
}

static const char *seed_problem(const struct seed_variable *item)
{
	return is_variable_name(item->variable) && item->min >= 0 && item->min < item->max
		       ? NULL
		       : "needs a \"variable\", and a \"max\" above a \"min\" of 0 or more";
}

static const char *status_problem(const struct gpu_status *item)
{
	return item->text && *item->text && item->kind ? NULL : "needs a \"text\" and a \"kind\"";
}

static const char *origin_problem(const struct origin *item)
{
	return item->path && item->kind ? NULL : "needs a \"path\" and a \"kind\"";
}

static const char *path_problem(char *const *item)
{
	return strlen(*item) >= SHORTEST_NEEDLE ? NULL : "needs at least 4 bytes";
}

static const char *regex_problem(const struct regex *item)
{
	return item->source && *item->source ? NULL : "needs a \"match\"";
}

static const char *pattern_problem(const struct pattern *item)
{
	VEC_EACH (needle, &item->needles)
		if (strlen(*needle) < SHORTEST_NEEDLE)
			return "a needle needs at least 4 bytes";
	if (!item->role && !item->kind)
		return "needs a \"kind\" or a \"role\"";
	return regex_problem(&item->match);
}

#define CHECK_EACH(list, find_problem)                                                             \
	for (size_t i = 0; i < profile->list.len; i++)                                             \
		if (find_problem(&profile->list.items[i]))                                         \
	return error_set(err, ERR_USAGE, #list "[%zu]: %s", i,                                     \
			 find_problem(&profile->list.items[i]))

static int check_meaning(const struct profile *profile, struct error *err)
{
	if (profile->version && profile->version != PROFILE_VERSION)
		return error_set(err, ERR_USAGE, "version is %d, and this culprit reads version %d",
				 profile->version, PROFILE_VERSION);
	if (!profile->name)
		return error_set(err, ERR_USAGE, "needs a \"name\"");
	CHECK_EACH(switches, switch_problem);
	CHECK_EACH(rejections, regex_problem);
	CHECK_EACH(seeds, seed_problem);
	CHECK_EACH(statuses, status_problem);
	CHECK_EACH(prefixes, regex_problem);
	CHECK_EACH(patterns, pattern_problem);
	CHECK_EACH(memory_skips, regex_problem);
	CHECK_EACH(dependency_skips, regex_problem);
	CHECK_EACH(bare_reports, regex_problem);
	CHECK_EACH(wrappers, regex_problem);
	CHECK_EACH(places, regex_problem);
	CHECK_EACH(continuations, regex_problem);
	CHECK_EACH(breaks, regex_problem);
	CHECK_EACH(origins, origin_problem);
	CHECK_EACH(framework_paths, path_problem);
	return 0;
}

static int compile_list(const struct regex_list *list, const char *key, struct error *err)
{
	for (size_t i = 0; i < list->len; i++)
		if (regex_compile(&list->items[i], err))
			return error_context(err, "%s[%zu]", key, i);
	return 0;
}

static int compile_expressions(struct profile *profile, struct error *err)
{
	if (compile_list(&profile->rejections, "rejections", err) ||
	    compile_list(&profile->prefixes, "prefixes", err) ||
	    compile_list(&profile->wrappers, "wrappers", err) ||
	    compile_list(&profile->places, "places", err) ||
	    compile_list(&profile->continuations, "continuations", err) ||
	    compile_list(&profile->breaks, "breaks", err) ||
	    compile_list(&profile->memory_skips, "memory_skips", err) ||
	    compile_list(&profile->dependency_skips, "dependency_skips", err) ||
	    compile_list(&profile->bare_reports, "bare_reports", err))
		return -1;
	for (size_t i = 0; i < profile->patterns.len; i++)
		if (regex_compile(&profile->patterns.items[i].match, err))
			return error_context(err, "patterns[%zu]", i);
	return 0;
}

#define MOVE_ITEMS(list)                                                                           \
	do {                                                                                       \
		VEC_EACH (item, &from->list)                                                       \
			VEC_PUSH(&to->list, *item);                                                \
		from->list.len = 0;                                                                \
	} while (0)

static void move_lists(struct profile *to, struct profile *from)
{
	VEC_EACH (pattern, &from->patterns)
		pattern->role = pattern->role ? pattern->role : ROLE_ERROR;
	MOVE_ITEMS(switches);
	MOVE_ITEMS(rejections);
	MOVE_ITEMS(seeds);
	MOVE_ITEMS(statuses);
	MOVE_ITEMS(prefixes);
	MOVE_ITEMS(patterns);
	MOVE_ITEMS(memory_skips);
	MOVE_ITEMS(dependency_skips);
	MOVE_ITEMS(bare_reports);
	MOVE_ITEMS(wrappers);
	MOVE_ITEMS(places);
	MOVE_ITEMS(continuations);
	MOVE_ITEMS(breaks);
	MOVE_ITEMS(origins);
	strvec_push_array(&to->variables, from->variables.items);
	strvec_push_array(&to->selectors, from->selectors.items);
	strvec_push_array(&to->incidentals, from->incidentals.items);
	strvec_push_array(&to->machine_variables, from->machine_variables.items);
	strvec_push_array(&to->search_paths, from->search_paths.items);
	strvec_push_array(&to->framework_paths, from->framework_paths.items);
	strvec_push_array(&to->framework_functions, from->framework_functions.items);
}

int profile_add(struct profile *all, const json_t *json, bool compile, struct error *err)
{
	struct profile profile = {0};
	int rc = check_object(&profile_shape, json, err);

	if (rc == 0 && !shape_read(&profile_shape, &profile, json))
		rc = error_set(err, ERR_USAGE, "a number is out of range");
	if (rc == 0)
		rc = check_meaning(&profile, err);
	if (rc == 0 && compile)
		rc = compile_expressions(&profile, err);
	if (rc == 0)
		move_lists(all, &profile);
	profile_release(&profile);
	return rc;
}

void profile_release(struct profile *profile)
{
	struct regex_list *lists[] = {
		&profile->rejections,       &profile->prefixes,      &profile->memory_skips,
		&profile->dependency_skips, &profile->bare_reports,  &profile->wrappers,
		&profile->places,           &profile->continuations, &profile->breaks};

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		VEC_EACH (regex, lists[i])
			regex_forget(regex);
	VEC_EACH (pattern, &profile->patterns)
		regex_forget(&pattern->match);
	shape_release(&profile_shape, profile);
}
