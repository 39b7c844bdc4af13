#include "tree/places.h"

#include "base/embedded.h"
#include "base/files.h"
#include "base/path_set.h"
#include "tree/hosts.h"

// clang-format off
static const struct shape name_rule_shape = SHAPE(struct name_rule,
	FIELD(struct name_rule, files, STRINGS),
	FIELD(struct name_rule, match, STRING),
	FIELD(struct name_rule, builds, BOOL));

#define LIST(member) FIELD(struct places, member, STRINGS)
static const struct shape places_shape = SHAPE(struct places,
	LIST(system), LIST(devices), LIST(scaffolding), LIST(records), LIST(toolchains), LIST(downloads),
	LIST(settings), LIST(caches), LIST(environments), LIST(by_products), LIST(remote_programs),
	LIST(shared), LIST(linked), LIST(offered), LIST(own_variables), LIST(set_variables),
	LIST(passing_variables), LIST(environment_files), LIST(variable_files), LIST(vendored),
	LIST(value_files), LIST(inert_sections), LIST(install_commands),
	LIST(package_stores), LIST(installers), LIST(named_by_hash), LIST(download_notes), LIST(viewed),
	LIST(test_files), LIST(code_files), LIST(build_recipes), LIST(library_words),
	LIST(header_files), LIST(option_files), LIST(idle_options), LIST(computed_options), LIST(plain_commands),
	LIST(local_builds), LIST(mirror_variables), LIST(mirror_files), LIST(mirrors),
	LIST(download_ports), LIST(relays), LIST(search_folders), LIST(listing_words),
	LIST(message_variables), LIST(copiers), LIST(kept_by_tests), LIST(kept_by_git), LIST(not_test_data),
	LIST(package_endings), LIST(machine_errors),
	FIELD(struct places, bytecode, STRING),
	FIELD_OF(struct places, names, LIST, &name_rule_shape));
// clang-format on

char *path_resolved(const char *path)
{
	char *resolved = realpath(path, NULL), *parent;

	if (resolved || !strchr(path + 1, '/'))
		return resolved ? resolved : xasprintf("%s", path);
	parent = path_parent(path);
	string_replace(&parent, path_resolved(parent));
	resolved = path_join(parent, path_name(path));
	free(parent);
	return resolved;
}

/* Appends what a pattern stands for: nothing if its variable is not set to a path. */
static void expand(const char *pattern, const struct strvec *env, struct strvec *out)
{
	static const char *const homes[][2] = {{"~", "HOME"},
					       {"~/.cache", "XDG_CACHE_HOME"},
					       {"~/.config", "XDG_CONFIG_HOME"},
					       {"~/.local/share", "XDG_DATA_HOME"}};
	size_t len = strcspn(pattern, "/");
	char *name = xstrndup(pattern, len);

	for (size_t i = 0; i < COUNT_OF(homes); i++)
		if (path_below(pattern, homes[i][0]) &&
		    string_starts(env_get(env, homes[i][1]), "/"))
			strvec_push_owned(out, path_join(env_get(env, homes[i][1]),
							 path_below(pattern, homes[i][0])));
	if (*name == '$' && string_starts(env_get(env, name + 1), "/"))
		strvec_push_owned(out,
				  path_join(env_get(env, name + 1), path_below(pattern, name)));
	if (*name != '$' && !string_equals(name, "~"))
		strvec_push(out, pattern);
	free(name);
}

/* The record has paths with their links resolved, so a set needs that form too. */
static void expand_set(struct strvec *set, const struct strvec *env, struct strvec *linked)
{
	struct strvec expanded = {0};

	VEC_EACH (pattern, set) {
		const char *sign = **pattern == '!' ? "!" : "";
		struct strvec paths = {0};

		expand(*pattern + strlen(sign), env, &paths);
		VEC_EACH (path, &paths) {
			char *resolved = **path == '/' ? path_resolved(*path) : xstrdup(*path);

			strvec_pushf(&expanded, "%s%s", sign, *path);
			if (!string_equals(resolved, *path))
				strvec_pushf(&expanded, "%s%s", sign, resolved);
			if (linked && **path == '/' && !*sign)
				strvec_push(linked, *path);
			free(resolved);
		}
		strvec_release(&paths);
	}
	strvec_release(set);
	*set = expanded;
}

/* What is shared needs none, and a variable that lists several folders cannot be given one. */
static void list_viewed(struct places *places, const struct strvec *env)
{
	VEC_EACH (pattern, &places->downloads) {
		char *name = xstrndup(*pattern, strcspn(*pattern, "/"));
		struct strvec paths = {0};

		if (*name != '!')
			expand(*name == '$' ? name : *pattern, env, &paths);
		VEC_EACH (path, &paths) {
			char *entry = *name == '$'
					      ? xasprintf("%s=%s", name + 1, env_get(env, name + 1))
					      : xstrdup(*path);

			if (!path_set_has(&places->shared, *path) && !strchr(*path, ':') &&
			    !strstr(*path, "/../"))
				strvec_push_unique(&places->viewed, entry);
			free(entry);
		}
		strvec_release(&paths);
		free(name);
	}
}

static bool is_relative_path(const char *entry)
{
	const char *colon = strrchr(entry, ':');
	bool is_server =
		colon && !strchr(entry, '/') && !colon[1 + strspn(colon + 1, "0123456789*")];

	return !strchr("/~$*@", *entry) && !is_server;
}

static void list_mirrors(struct places *places, const struct strvec *env)
{
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		const char *value = string_after(*entry + strlen(name), "=");

		if (value && path_set_has(&places->mirror_variables, name)) {
			/* A proxy needs no scheme. */
			bool bare = strcasestr(name, "proxy") && !strstr(value, "://");
			char *url = xasprintf("%s%s", bare ? "://" : "", value);

			hosts_in_text(url, &places->mirrors);
			free(url);
		}
		free(name);
	}
}

void places_load(struct places *places, const struct strvec *env, const struct strvec *shared,
		 const char *root)
{
	struct strvec *plain[] = {&places->system,      &places->devices,     &places->scaffolding,
				  &places->records,     &places->caches,      &places->environments,
				  &places->by_products, &places->mirror_files};
	struct strvec *common[] = {&places->shared, &places->toolchains, &places->package_stores,
				   &places->settings};
	struct span text = embedded_find("configs/trunk.json");
	json_t *json = json_loadb(text.data, text.len, 0, NULL);
	struct strvec offered = {0};

	*places = (struct places){0};
	shape_read(&places_shape, places, json);
	json_decref(json);
	strvec_push_array(&places->system, places->devices.items);
	if (string_starts(env_get(env, "PYTHONPYCACHEPREFIX"), "/"))
		places->bytecode = path_resolved(env_get(env, "PYTHONPYCACHEPREFIX"));
	VEC_EACH (entry, shared) {
		bool excludes = **entry == '!';
		char *pattern = path_join(is_relative_path(*entry + excludes) ? root : NULL,
					  *entry + excludes);

		while (strlen(pattern) > 1 && string_ends(pattern, "/"))
			pattern[strlen(pattern) - 1] = '\0';
		strvec_pushf(&places->shared, "%s%s", excludes ? "!" : "", pattern);
		free(pattern);
	}
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		expand_set(plain[i], env, NULL);
	for (size_t i = 0; i < COUNT_OF(common); i++)
		expand_set(common[i], env, &places->linked);
	list_mirrors(places, env);
	list_viewed(places, env);
	expand_set(&places->downloads, env, NULL);
	VEC_EACH (pattern, &places->offered)
		expand(*pattern, env, &offered);
	strvec_release(&places->offered);
	places->offered = offered;
}

void places_release(struct places *places)
{
	shape_release(&places_shape, places);
}

bool places_are_common(const struct places *places, const char *path)
{
	char *hub = path_join(path, "hub");
	bool common =
		path_set_has(&places->shared, path) || path_set_has(&places->downloads, hub) ||
		path_set_has(&places->downloads, path) || path_set_has(&places->toolchains, path) ||
		path_set_has(&places->package_stores, path);

	free(hub);
	return common;
}
