#include "tree/build_folders.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/relocate.h"
#include "tree/slot.h"
#include "tree/state.h"

enum {
	LONGEST_NOTE = 16 << 20
};

/* Where a build system says which sources a folder is for. */
static const struct {
	const char *file, *key;
} source_notes[] = {
	{"CMakeCache.txt", "\nCMAKE_HOME_DIRECTORY:INTERNAL="},
	{"meson-info/meson-info.json", "\"source\": \""},
};

/* NULL if it is no build folder. */
static char *sources_of(const char *folder)
{
	char *found = NULL;

	for (size_t i = 0; i < COUNT_OF(source_notes) && !found; i++) {
		const char *key = source_notes[i].key, *named;
		char *path = path_join(folder, source_notes[i].file);
		struct buf text = {0};

		file_read_text(path, LONGEST_NOTE, &text);
		if ((named = string_after(strstr(buf_string(&text), key), key))) {
			string_replace(&path, xstrndup(named, strcspn(named, "\"\n")));
			found = path_resolved(path);
		}
		buf_release(&text);
		free(path);
	}
	return found;
}

/* The one that holds `path`, or is it, and lies apart from `root`; or NULL. */
static char *build_folder_of(const char *path, const char *root, const struct strvec *left_out)
{
	char *folder = path_resolved(path);

	for (; !path_below(folder, root) && !path_below(root, folder);
	     string_replace(&folder, path_parent(folder))) {
		char *sources = sources_of(folder);
		bool found = sources && path_below(sources, root) &&
			     !path_set_has(left_out, sources + strlen(root));

		free(sources);
		if (found)
			return folder;
	}
	free(folder);
	return NULL;
}

/* The same place as for a variable such as BUILD_DIR. */
static char *mirror_of(const char *slot, const char *path)
{
	char *real = path_resolved(path);

	string_replace(&real, xasprintf("%s/" SLOT_CACHES "%s", slot, real));
	return real;
}

static char *expand_start(const struct strvec *env, const char *word)
{
	const char *name = word + strspn(word, "${"), *rest = strchrnul(name, '/');
	char *text = xstrndup(name, strcspn(name, "}/"));
	const char *value = *word == '$' ? env_get(env, text) : NULL;

	string_replace(&text, value ? xasprintf("%s%s", value, rest) : xstrdup(word));
	return text;
}

static void divert_word(const struct worktree *tree, const struct strvec *env, char **word)
{
	char *path = expand_start(env, *word), *folder = NULL;

	if (*path == '/' && !path_set_has(&tree->places.shared, path))
		folder =
			build_folder_of(path, tree->request.revision->root, &tree->places.vendored);
	if (folder) {
		string_replace(word, mirror_of(tree->slot, path));
		string_replace(&folder, mirror_of(tree->slot, folder));
		string_replace(&folder, path_parent(folder));
		dir_create(folder, NULL);
	}
	free(folder);
	free(path);
}

char *build_folders_divert(const struct worktree *tree, const struct strvec *env, const char *text)
{
	struct buf out = {0};

	for (const char *rest = text; *rest;) {
		size_t len = MAX(strcspn(rest, PATH_ENDINGS), 1);
		size_t flag = *rest == '-' && len > 2 ? 2 : 0; /* as in -B/tmp/build */
		char *word = xstrndup(rest + flag, len - flag);

		divert_word(tree, env, &word);
		buf_printf(&out, "%.*s%s", (int)flag, rest, word);
		rest += len;
		free(word);
	}
	return buf_detach(&out);
}

char *build_folders_counterpart(const char *slot, const char *root, const char *path)
{
	char *tree = path_join(slot, SLOT_TREE), *above = path_parent(root), *found = NULL;
	struct strvec places = {0};

	strvec_push_owned(&places, mirror_of(slot, path));
	strvec_pushf(&places, "%s/" SLOT_HOME "%s", slot, path);
	/* A build in ../build lies beside the tree. */
	if (path_below(path, above))
		strvec_push_owned(&places, path_join(slot, path_below(path, above)));
	VEC_EACH (place, &places) {
		char *folder = found ? NULL : build_folder_of(*place, tree, &(struct strvec){0});

		if (folder)
			found = xstrdup(*place);
		free(folder);
	}
	strvec_release(&places);
	free(above);
	free(tree);
	return found;
}
