#include "tree/facts.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/change.h"
#include "tree/downloads.h"
#include "tree/identity.h"
#include "tree/origin.h"

#include <ctype.h>
#include <fcntl.h>

enum {
	SHORT_COMMIT = 7
};

static bool gains_or_loses_entries(const struct surroundings *around, const char *folder)
{
	bool found = false;

	for (size_t i = 0; i < around->edited->len && !found; i++) {
		const char *name = around->edited->items[i];
		const char *rest = *folder ? path_below(name, folder) : name;
		char *entry =
			rest ? xstrndup(name, (size_t)(rest - name) + strcspn(rest, "/")) : NULL;

		found = entry &&
			file_exists_in(around->root, entry) != file_exists_in(around->tree, entry);
		free(entry);
	}
	return found;
}

static unsigned facts_in_checkout(const struct finder *finder, const char *path, const char *inside,
				  const struct file_state *file)
{
	char *there = path_join(finder->around.tree, inside);
	bool same = S_ISDIR(file->mode) ? !gains_or_loses_entries(&finder->around, inside)
		    : file->mode        ? files_are_equal(path, there)
					: !file_exists(there);

	free(there);
	if (strmap_get(&finder->edited, inside) >= 0 || (S_ISDIR(file->mode) && !same))
		return INPUT_IN_CHECKOUT | INPUT_EDITED;
	return INPUT_IN_CHECKOUT | (same ? INPUT_AS_ON_TRUNK : 0);
}

char *source_of_bytecode(const struct places *places, const char *path)
{
	const char *name = path_name(path), *cache = strstr(path, "__pycache__/");
	const char *mirrored = places->bytecode ? path_below(path, places->bytecode) : NULL;

	if (mirrored && strstr(name, ".pyc"))
		return xasprintf("/%.*s.py", (int)(name - mirrored + strcspn(name, ".")), mirrored);
	if (!strstr(name, ".pyc") || string_after(cache, "__pycache__/") != name)
		return NULL;
	return xasprintf("%.*s%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."), name);
}

/* A ready-made package of trunk is known by the commit in its path. */
static bool names_commit(const char *path, const char *commit)
{
	const char *at = memmem(path, strlen(path), commit, SHORT_COMMIT);

	return at && is_archive(path) && !isxdigit((unsigned char)at[-1]) &&
	       strncmp(at, commit, strspn(at, "0123456789abcdef")) == 0;
}

static bool is_beside_pyvenv(const char *path)
{
	char *folder = path_parent(path);
	bool found = file_exists_in(folder, "pyvenv.cfg");

	free(folder);
	return found;
}

static unsigned facts_of_download(const struct finder *finder, const char *path,
				  const struct file_state *file)
{
	const struct surroundings *around = &finder->around;

	if (!path_set_has(&around->places->package_stores, path) &&
	    !path_set_has(&around->places->downloads, path))
		return 0;
	if (!S_ISREG(file->mode) || !file->size ||
	    download_is_proven(around->places, &finder->age, around->scratch, path, file))
		return INPUT_SUPPLIED;
	return INPUT_SUPPLIED | INPUT_UNPROVEN;
}

static unsigned facts_of_place(const struct finder *finder, const char *path,
			       const struct file_state *file)
{
	const struct places *places = finder->around.places;
	const char *inside = path_below(path, finder->around.root);
	unsigned facts = inside ? facts_in_checkout(finder, path, inside, file) : 0;

	if (!inside && path_set_has(&places->system, path))
		facts |= INPUT_SYSTEM;
	if (path_set_has(&places->scaffolding, path) || (inside && is_beside_pyvenv(path)))
		facts |= INPUT_SCAFFOLDING;
	if (path_set_has(&places->records, path))
		facts |= INPUT_RECORD;
	if (path_set_has(&places->toolchains, path) || path_set_has(&places->settings, path))
		facts |= INPUT_SUPPLIED;
	else
		facts |= facts_of_download(finder, path, file);
	if (path_set_has(finder->around.caches, path))
		facts |= INPUT_IN_CACHE;
	if (!inside && names_commit(path, finder->around.commit))
		facts |= INPUT_AS_ON_TRUNK;
	return facts | (age_is_recent(&finder->age, path, file) ? INPUT_RECENT : 0);
}

unsigned finder_facts(struct finder *finder, const char *path, const struct file_state *file,
		      const struct package **package)
{
	const unsigned settled = INPUT_SYSTEM | INPUT_RECORD | INPUT_AS_ON_TRUNK | INPUT_EDITED;
	const char *inside = path_below(path, finder->around.root);
	char *source;
	unsigned facts;

	*package = NULL;
	if (path_set_has(finder->around.own, path))
		return INPUT_OWN;
	if (path_set_has(&finder->around.places->shared, path) &&
	    !(inside && strmap_get(&finder->edited, inside) >= 0))
		return INPUT_SHARED;
	if ((source = source_of_bytecode(finder->around.places, path))) {
		struct file_state state = file_state_at(AT_FDCWD, source);
		char *real = state.mode ? path_resolved(source) : NULL;

		facts = real ? finder_facts(finder, real, &state, package) : 0;
		free(real);
		free(source);
		if (state.mode || !file->mode)
			return facts;
	}
	facts = facts_of_place(finder, path, file);
	if (!S_ISREG(file->mode) || facts & settled)
		return facts;
	/* The project may have been installed among the interpreter's own modules. */
	if (facts & INPUT_SCAFFOLDING && !is_in_installed_module(finder, path))
		return facts;
	facts &= ~(unsigned)INPUT_SCAFFOLDING;
	return facts | facts_of_origin(finder, path, file, facts, package);
}
