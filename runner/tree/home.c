#include "tree/home.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/record.h"
#include "tree/slot.h"
#include "tree/view.h"

#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <unistd.h>

/* The list of the links and views that were made, so that they can be removed. */
#define LINKS SLOT_HOOKS "/links"

enum {
	LINKS_LIMIT = 64 << 20
};

static const char *const home_variables[] = {"HOME",          "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
					     "XDG_DATA_HOME", "XDG_STATE_HOME", NULL};

const char *home_of_user(const struct strvec *env)
{
	const struct passwd *user;

	if (string_starts(env_get(env, "HOME"), "/"))
		return env_get(env, "HOME");
	user = getpwuid(geteuid());
	return user ? user->pw_dir : "/";
}

static char *mirrored(const struct home *home, const char *part, const char *path)
{
	return xasprintf("%s/%s%s", home->slot, part, path);
}

struct furnishing {
	const struct home *home;
	struct strvec homes; /* a set: the user's */
	int64_t since;
	struct buf made;
};

static void add_link(struct furnishing *work, const char *path)
{
	const struct home *home = work->home;
	const char *inside = path_below(path, home->root);
	char *link = inside && path_set_has(&home->places->shared, path)
			     ? xasprintf("%s/" SLOT_TREE "/%s", home->slot, inside)
		     : path_set_has(&work->homes, path) ? mirrored(home, SLOT_HOME, path)
							: NULL;
	char *folder = link ? path_parent(link) : NULL, *real = link ? path_resolved(folder) : NULL;

	/* Below another link, it is there already. */
	if (link && path_below(real, home->slot) && dir_create(folder, NULL) == 0 &&
	    symlink(path, link) == 0)
		buf_append(&work->made, link, strlen(link) + 1);
	free(real);
	free(folder);
	free(link);
}

static void link_matches(struct furnishing *work, const char *pattern, bool only_old)
{
	glob_t found = {0};

	if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (!only_old ||
			    file_state_at(AT_FDCWD, found.gl_pathv[i]).modified < work->since)
				add_link(work, found.gl_pathv[i]);
	globfree(&found);
}

/* Programs keep what they make in hidden folders. The rest is the user's own doing. */
static void link_plain_entries(struct furnishing *work, const char *user_home)
{
	struct strvec names = {0};

	dir_list(user_home, &names);
	VEC_EACH (name, &names) {
		char *path = path_join(user_home, *name);
		char *marker = path_join(path, "pyvenv.cfg");

		if ((**name != '.' && !strcasestr(*name, "cache") && !strcasestr(*name, "build")) ||
		    file_exists(marker) ||
		    (!dir_exists(path) && file_state_at(AT_FDCWD, path).modified < work->since))
			add_link(work, path);
		free(marker);
		free(path);
	}
	strvec_release(&names);
}

static void make_views(struct furnishing *work, const char *scratch, struct change_times times)
{
	const struct places *places = work->home->places;
	struct age age;
	struct viewer viewer = {places, &age, scratch, &work->made};

	age_init(&age, times);
	VEC_EACH (entry, &places->viewed) {
		const char *cache = **entry == '/' ? *entry : strchr(*entry, '=') + 1;
		char *view = mirrored(work->home, **entry == '/' ? SLOT_HOME : SLOT_CACHES, cache);

		view_make(&viewer, cache, view);
		free(view);
	}
	age_release(&age);
}

void home_list_furnishings(const char *slot, struct buf *paths)
{
	char *list = path_join(slot, LINKS);

	file_read(list, LINKS_LIMIT, paths, NULL);
	free(list);
}

void home_furnish(const struct home *home, const struct strvec *env, const char *scratch,
		  struct change_times times)
{
	struct furnishing work = {home, .since = times.arrived};
	char *list = path_join(home->slot, LINKS);

	home_list_furnishings(home->slot, &work.made);
	view_remove(buf_span(&work.made), home->slot);
	buf_truncate(&work.made, 0);
	for (const char *const *name = home_variables; *name; name++) {
		const char *value =
			name == home_variables ? home_of_user(env) : env_get(env, *name);
		char *own = string_starts(value, "/") ? mirrored(home, SLOT_HOME, value) : NULL;

		if (own && dir_create(own, NULL) == 0)
			strvec_push(&work.homes, string_equals(value, "/") ? "/*" : value);
		free(own);
	}
	make_views(&work, scratch, times);
	link_plain_entries(&work, home_of_user(env));
	VEC_EACH (pattern, &home->places->linked)
		link_matches(&work, *pattern, false);
	VEC_EACH (pattern, &home->places->offered)
		link_matches(&work, *pattern, true);
	file_write(list, buf_span(&work.made), NULL);
	buf_release(&work.made);
	strvec_release(&work.homes);
	free(list);
}

/* The stacks' caches are the variables that a rerun without caches points at a new folder. */
static void list_known_caches(const struct home *home, struct strvec *known)
{
	char *folder = path_join(home->slot, SLOT_CACHES);
	struct strvec switches = {0};

	stacks_apply(home->stacks, SWITCH_NO_CACHE, folder, &switches, NULL);
	VEC_EACH (entry, &switches)
		if (path_below(strchr(*entry, '=') + 1, folder))
			strvec_push(known, *entry);
	VEC_EACH (entry, &home->places->set_variables) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		char *value = path_join(folder, *entry + strlen(name) + 1);

		env_set(known, name, value);
		free(value);
		free(name);
	}
	env_unset(known, "TMPDIR");
	strvec_release(&switches);
	free(folder);
}

/* What lies in the checkout moves to the tree instead. */
static void move_variable(const struct home *home, char **entry, struct strvec *left)
{
	const char *value = strchr(*entry, '=') + 1;
	char *real = path_resolved(value), *own = mirrored(home, SLOT_CACHES, real);
	char *folder = dir_exists(real) ? xstrdup(own) : path_parent(own);

	if (!path_below(real, home->root) && !path_below(real, home->slot) &&
	    !places_are_common(home->places, real) && !path_set_has(&home->places->system, real)) {
		dir_create(folder, NULL);
		/* A variable may name /tmp, or a folder that the checkout is in. */
		if (!path_below(home->root, real) && !path_below(home->temporary, real) &&
		    !string_equals(real, "/tmp"))
			strvec_push_unique(left, real);
		string_replace(entry, xasprintf("%.*s%s", (int)(value - *entry), *entry, own));
	}
	free(folder);
	free(own);
	free(real);
}

void home_move_in(const struct home *home, struct strvec *env, struct strvec *left)
{
	char *user_base = path_join(home_of_user(env), ".local"),
	     *user_home = xstrdup(home_of_user(env));
	struct strvec known = {0};

	/* Packages that were installed with pip install --user are part of the environment. */
	if (!env_get(env, "PYTHONUSERBASE"))
		env_set(env, "PYTHONUSERBASE", user_base);
	env_set(env, "HOME", user_home);
	list_known_caches(home, &known);
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		const char *value = string_after(*entry + strlen(name), "=");

		if (string_starts(value, "/") && string_index(home_variables, name) >= 0)
			string_replace(entry,
				       xasprintf("%s=%s/" SLOT_HOME "%s", name, home->slot, value));
		else if (strvec_contains(&home->places->viewed, *entry))
			string_replace(entry, xasprintf("%s=%s/" SLOT_CACHES "%s", name, home->slot,
							value));
		else if (string_starts(value, "/") &&
			 (env_get(&known, name) ||
			  path_set_has(&home->places->own_variables, name)))
			move_variable(home, entry, left);
		env_unset(&known, name);
		free(name);
	}
	env_apply(env, &known);
	env_set(env, "TMPDIR", home->temporary);
	for (const char *const *name = (const char *const[]){"TMP", "TEMP", NULL}; *name; name++)
		if (env_get(env, *name))
			env_set(env, *name, home->temporary);
	strvec_release(&known);
	free(user_base);
	free(user_home);
}
