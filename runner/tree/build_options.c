#include "tree/build_options.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "tree/build_folders.h"
#include "tree/build_records.h"
#include "tree/relocate.h"
#include "tree/shell_text.h"
#include "tree/slot.h"
#include "tree/state.h"

#include <fts.h>

#define INSTALLED_BY_TRUNK "/installed-by-trunk"

enum {
	LONGEST_SOURCE = 4 << 20,
	SHORT_COMMIT = 7,
	DEEPEST_FOLDER = 2,
};

/* Where a path starts in the word, as in -isystem/usr/include; or NULL. A URL has none. */
static const char *path_in(const char *word)
{
	const char *path = *word == '-' ? strchrnul(word, '/') : word;

	return *path == '/' && path[1] != '/' ? path : NULL;
}

/* A file keeps its name, by which a link to ccache or the like says what to run. */
static char *with_folders_resolved(const char *path)
{
	char *real = dir_exists(path) ? xstrdup(path) : path_parent(path);

	string_replace(&real, path_resolved(real));
	if (!dir_exists(path))
		string_replace(&real, path_join(real, path_name(path)));
	return real;
}

/* With each of the slot's folders replaced by what it stands for. */
static char *outside_slot(const struct worktree *tree, const char *value)
{
	static const char *const installs[] = {SLOT_LAYERS, SLOT_INSTALLED, SLOT_HOOKS, NULL};
	struct buf text = {0};

	for (const char *at; (at = strstr(value, tree->slot));) {
		const char *name = at + strlen(tree->slot);
		const char *end =
			*name == '/' ? name + 1 + strcspn(name + 1, "/" PATH_ENDINGS) : name;
		char *folder = xstrndup(at, (size_t)(end - at));
		char *original =
			build_folders_original(tree->slot, tree->request.revision->root, folder);

		buf_append(&text, value, (size_t)(at - value));
		if (string_index(installs, path_name(folder)) >= 0)
			buf_puts(&text, INSTALLED_BY_TRUNK);
		else if (!string_equals(original, "/"))
			buf_puts(&text, original);
		value = end;
		free(original);
		free(folder);
	}
	buf_puts(&text, value);
	return buf_detach(&text);
}

static struct strvec words_of(const struct worktree *tree, const char *value)
{
	char *text = outside_slot(tree, value);
	struct strvec words = {0};

	for (const char *at = text; *(at += strspn(at, PATH_ENDINGS));) {
		char *word = xstrndup(at, strcspn(at, PATH_ENDINGS));
		const char *path = path_in(word);
		char *real = path ? with_folders_resolved(path) : NULL;

		at += strlen(word);
		if (real)
			string_replace(&word, xasprintf("%.*s%s", (int)(path - word), word, real));
		/* Trunk's layer over an environment in the checkout comes to the same path. */
		if (!real || !words.len || !string_equals(word, *VEC_LAST(&words)))
			strvec_push(&words, word);
		free(word);
		free(real);
	}
	free(text);
	return words;
}

/* Trunk installs into a place of its own, and pip or uv builds in a temporary one. */
static bool is_trunks_own(const struct worktree *tree, const char *word)
{
	const char *path = word ? path_in(word) : NULL;

	return path && (path_below(path, INSTALLED_BY_TRUNK) || path_below(path, tree->temporary) ||
			((wildcard_matches("*/culprit-*/tmp*", path) || strstr(path, "/.tmp")) &&
			 !file_exists(path)));
}

static bool names_commit(const char *word, const char *commit)
{
	return commit && span_holds(span_of(word), utf8_head(span_of(commit), SHORT_COMMIT));
}

static bool values_agree(const struct worktree *tree, const char *here, const char *there)
{
	const struct revision *revision = tree->request.revision;
	struct strvec own, trunks;
	size_t at = 0, other = 0;
	bool agree = true;

	if (cmake_truth(here) >= 0 && *here && *there)
		return cmake_truth(here) == cmake_truth(there);
	own = words_of(tree, here);
	trunks = words_of(tree, there);
	while (agree && (at < own.len || other < trunks.len)) {
		const char *word = at < own.len ? own.items[at] : NULL;
		const char *theirs = other < trunks.len ? trunks.items[other] : NULL;

		/* Its environment comes before the job's, as one entry more. */
		if (trunks.len - other > own.len - at && is_trunks_own(tree, theirs)) {
			other++;
			continue;
		}
		agree = word &&
			(string_equals(word, theirs) || names_commit(word, revision->commit) ||
			 names_commit(word, revision->head) ||
			 (path_in(word) && is_trunks_own(tree, theirs)));
		at++;
		other += theirs != NULL;
	}
	strvec_release(&own);
	strvec_release(&trunks);
	return agree;
}

static bool file_has_word(const char *folder, const char *file, const char *word)
{
	char *path = path_join(folder, file);
	struct buf text = {0};
	bool found;

	file_read_text(path, LONGEST_SOURCE, &text);
	found = text_find_word(buf_string(&text), word);
	buf_release(&text);
	free(path);
	return found;
}

static bool is_added_by_change(const struct worktree *tree, const char *name)
{
	VEC_EACH (file, &tree->survey.edited)
		if (path_set_has(&tree->places.option_files, *file) &&
		    file_has_word(tree->request.revision->root, *file, name) &&
		    !file_has_word(tree->path, *file, name))
			return true;
	return false;
}

static bool option_agrees(const struct worktree *tree, const char *name,
			  const struct build_record *own, const struct build_record *trunks)
{
	const char *here = env_get(&own->values, name), *there = env_get(&trunks->values, name);

	if (path_set_has(&tree->places.idle_options, name))
		return true;
	if (here && there)
		return values_agree(tree, here, there);
	/* One that the change removes may live on under another name, with another value. */
	if (!here)
		return false;
	/* Trunk's build need not be told the commit. */
	return (*here && values_agree(tree, here, "")) ||
	       (!strvec_contains(&own->given, name) && is_added_by_change(tree, name));
}

static void object(struct worktree *tree, char *name)
{
	input_list_add(&tree->survey.objections,
		       (struct used_input){name, INPUT_DEFINES_ENVIRONMENT | INPUT_BUILD_OPTION});
}

static void compare_records(struct worktree *tree, const struct build_record *own,
			    const struct build_record *trunks)
{
	struct strvec names = {0};

	/* One that was given, or that both have, is more likely the cause than what it leads to. */
	strvec_push_array(&names, own->given.items);
	strvec_push_array(&names, trunks->given.items);
	for (int pass = 0; pass < 3; pass++) {
		VEC_EACH (entry, pass < 2 ? &own->values : &trunks->values) {
			char *name = xstrndup(*entry, strcspn(*entry, "="));

			if (pass || env_get(&trunks->values, name))
				strvec_push_unique(&names, name);
			free(name);
		}
	}
	VEC_EACH (name, &names)
		if (tree->survey.objections.len < MOST_NOTABLE &&
		    !option_agrees(tree, *name, own, trunks))
			object(tree, *name);
	strvec_release(&names);
	VEC_EACH (entry, &own->internal) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		const char *there = env_get(&trunks->internal, name);

		if (there && !path_set_has(&tree->places.computed_options, name) &&
		    !path_set_has(&tree->places.idle_options, name) &&
		    !values_agree(tree, *entry + strlen(name) + 1, there))
			object(tree, name);
		free(name);
	}
}

/* The change may have been built under another name, and installed from there. */
static void list_changes_records(const struct worktree *tree, const char *folder, const char *name,
				 struct strvec *paths)
{
	const char *root = tree->request.revision->root;
	char *path = build_folders_original(tree->slot, root, folder), *pattern = xstrdup(name);
	struct strvec others = {0};

	string_replace(&path, path_join(path, name));
	for (int depth = 0; depth <= DEEPEST_FOLDER && !file_exists(path); depth++) {
		files_matching(root, pattern, &others);
		string_replace(&pattern, path_join("*", pattern));
	}
	VEC_EACH (other, &others)
		if (!file_exists_in(tree->path, path_below(*other, root)))
			strvec_push(paths, *other);
	if (file_exists(path))
		strvec_push(paths, path);
	strvec_release(&others);
	free(pattern);
	free(path);
}

/* False if it is no build folder. */
static bool compare_folder(struct worktree *tree, const char *folder)
{
	struct build_record trunks = build_record_read(folder);
	struct strvec paths = {0};

	if (trunks.file)
		list_changes_records(tree, folder, trunks.file, &paths);
	VEC_EACH (path, &paths) {
		const char *inside = path_below(*path, tree->request.revision->root);
		char *changes = xstrndup(*path, strlen(*path) - strlen(trunks.file));
		struct build_record own = build_record_read(changes);

		/* A record that the change edits is a test's data. */
		if (!inside || !strvec_contains(&tree->survey.edited, inside))
			compare_records(tree, &own, &trunks);
		build_record_release(&own);
		free(changes);
	}
	strvec_release(&paths);
	build_record_release(&trunks);
	return trunks.file;
}

void build_options_compare(struct worktree *tree)
{
	FTS *walk = fts_open((char *[]){tree->slot, NULL}, FTS_PHYSICAL | FTS_NOSTAT | FTS_NOCHDIR,
			     NULL);

	/* What is configured inside a build folder takes its options from that. */
	for (FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D && compare_folder(tree, entry->fts_path) &&
		    !string_equals(entry->fts_path, tree->path))
			fts_set(walk, entry, FTS_SKIP);
	if (walk)
		fts_close(walk);
}
