#include "tree/build_folders.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/build_records.h"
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
	{CMAKE_CACHE, "\nCMAKE_HOME_DIRECTORY:INTERNAL="},
	{"meson-info/meson-info.json", "\"source\": \""},
	{"Makefile", "\nabs_top_srcdir = "},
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
	char *text = xstrndup(name, strcspn(name, "}/\""));
	const char *value = *word == '$'               ? env_get(env, text)
			    : string_equals(text, "~") ? env_get(env, "HOME")
						       : NULL;

	string_replace(&text, value ? xasprintf("%s%s", value, rest) : xstrdup(word));
	return text;
}

/* What to put for an absolute path, or NULL to leave it. */
typedef char *path_mover(const struct worktree *tree, const char *path);

static char *move_paths(const struct worktree *tree, const struct strvec *env, const char *text,
			path_mover *move)
{
	struct buf out = {0};

	for (const char *rest = text; *rest;) {
		size_t len = MAX(strcspn(rest, PATH_ENDINGS), 1);
		size_t flag = *rest == '-' && len > 2 ? 2 : 0; /* as in -B/tmp/build */
		bool quoted = *rest == '$' && string_starts(rest + len, "\"/"); /* "$AREA"/build */
		char *path, *moved;

		len += quoted ? 1 + strcspn(rest + len + 1, PATH_ENDINGS) : 0;
		path = xstrndup(rest + flag, len - flag);
		string_replace(&path, expand_start(env, path));
		moved = *path == '/' ? move(tree, path) : NULL;
		if (moved)
			buf_printf(&out, "%.*s%s%s", (int)flag, rest, moved, quoted ? "\"" : "");
		else
			buf_append(&out, rest, len);
		rest += len;
		free(moved);
		free(path);
	}
	return buf_detach(&out);
}

static char *divert_path(const struct worktree *tree, const char *path)
{
	char *folder = build_folder_of(path, tree->request.revision->root, &tree->places.vendored);
	bool moves = folder && !path_set_has(&tree->places.shared, path);

	if (moves) {
		string_replace(&folder, mirror_of(tree->slot, folder));
		string_replace(&folder, path_parent(folder));
		dir_create(folder, NULL);
	}
	free(folder);
	return moves ? mirror_of(tree->slot, path) : NULL;
}

char *build_folders_divert(const struct worktree *tree, const struct strvec *env, const char *text)
{
	return move_paths(tree, env, text, divert_path);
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

char *build_folders_original(const char *slot, const char *root, const char *folder)
{
	const char *inside = path_below(folder, slot), *rest;
	char *original;

	if ((rest = path_below(inside, SLOT_TREE)))
		return path_join(root, rest);
	if ((rest = path_below(inside, SLOT_CACHES)) || (rest = path_below(inside, SLOT_HOME)))
		return xasprintf("/%s", rest);
	original = path_parent(root);
	string_replace(&original, path_join(original, inside));
	return original;
}

static char *follow_path(const struct worktree *tree, const char *path)
{
	return build_folders_counterpart(tree->slot, tree->request.revision->root, path);
}

void build_folders_follow(const struct worktree *tree, struct command *command)
{
	VEC_EACH (entry, &command->env)
		string_replace(entry, move_paths(tree, &command->env, *entry, follow_path));
	VEC_EACH (word, &command->argv)
		string_replace(word, move_paths(tree, &command->env, *word, follow_path));
}
