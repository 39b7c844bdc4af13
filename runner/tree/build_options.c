#include "tree/build_options.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "tree/build_folders.h"
#include "tree/build_records.h"
#include "tree/relocate.h"
#include "tree/shell_text.h"
#include "tree/state.h"

#include <fts.h>

enum {
	LONGEST_SOURCE = 4 << 20,
	SHORT_COMMIT = 7,
	DEEPEST_FOLDER = 2,
};

/* Where a path starts in the word, as in -I/usr/include; or NULL. A URL has none. */
static const char *path_in(const char *word)
{
	const char *path = *word == '-' && word[1] ? word + 2 : word;

	return *path == '/' && path[1] != '/' ? path : NULL;
}

static bool paths_agree(const struct worktree *tree, const char *here, const char *there)
{
	char *own = path_resolved(here), *trunks = path_resolved(there);
	const char *inside = path_below(there, tree->path);
	bool agree;

	if (inside) {
		string_replace(&trunks, path_join(tree->request.revision->root, inside));
		string_replace(&trunks, path_resolved(trunks));
	}
	/* Trunk has a home and an environment of its own, and pip builds in one that it removes. */
	agree = string_equals(own, trunks) || (!inside && path_below(there, tree->slot)) ||
		(!inside && !file_exists(own) && !file_exists(trunks) &&
		 string_equals(path_name(own), path_name(trunks)));
	free(own);
	free(trunks);
	return agree;
}

static char *take_word(const char **text)
{
	const char *word = *text + strspn(*text, PATH_ENDINGS);

	*text = word + strcspn(word, PATH_ENDINGS);
	return xstrndup(word, (size_t)(*text - word));
}

static bool values_agree(const struct worktree *tree, const char *here, const char *there)
{
	bool agree = true;

	if (cmake_truth(here) >= 0 && *here && *there)
		return cmake_truth(here) == cmake_truth(there);
	while (agree && (*here || *there)) {
		char *own = take_word(&here), *trunks = take_word(&there);
		const char *path = path_in(own), *other = path_in(trunks);

		agree = string_equals(own, trunks) ||
			(path && other && strncmp(own, trunks, (size_t)(path - own) + 1) == 0 &&
			 paths_agree(tree, path, other));
		free(own);
		free(trunks);
	}
	return agree;
}

static bool names_commit(const char *value, const char *commit)
{
	return commit && span_holds(span_of(value), utf8_head(span_of(commit), SHORT_COMMIT));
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

/* Whether the change adds or removes the option, so that only the sources in `with` have it. */
static bool is_declared_only_in(const struct worktree *tree, const char *name, const char *with,
				const char *without)
{
	VEC_EACH (file, &tree->survey.edited)
		if (path_set_has(&tree->places.option_files, *file) &&
		    file_has_word(with, *file, name) && !file_has_word(without, *file, name))
			return true;
	return false;
}

static bool option_agrees(const struct worktree *tree, const char *name,
			  const struct build_record *own, const struct build_record *trunks)
{
	const struct revision *revision = tree->request.revision;
	const char *here = env_get(&own->values, name), *there = env_get(&trunks->values, name);

	if (path_set_has(&tree->places.idle_options, name) ||
	    (here && (names_commit(here, revision->commit) || names_commit(here, revision->head))))
		return true;
	if (here && there)
		return values_agree(tree, here, there);
	if (strvec_contains(here ? &own->given : &trunks->given, name))
		return false;
	return here ? is_declared_only_in(tree, name, revision->root, tree->path)
		    : is_declared_only_in(tree, name, tree->path, revision->root);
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
			input_list_add(&tree->survey.objections,
				       (struct used_input){*name, INPUT_DEFINES_ENVIRONMENT |
									  INPUT_BUILD_OPTION});
	strvec_release(&names);
}

/* The change may have been built under another name, and installed from there. */
static char *record_elsewhere(const struct worktree *tree, const char *name)
{
	const char *root = tree->request.revision->root;
	struct strvec found = {0};
	char *pattern = xstrdup(name), *folder = NULL;

	for (int depth = 0; depth < DEEPEST_FOLDER; depth++) {
		string_replace(&pattern, path_join("*", pattern));
		files_matching(root, pattern, &found);
	}
	VEC_EACH (path, &found)
		if (!folder && !file_exists_in(tree->path, path_below(*path, root)))
			folder = xstrndup(*path, strlen(*path) - strlen(name) - 1);
	strvec_release(&found);
	free(pattern);
	return folder;
}

/* NULL if the change has none to compare it with. */
static char *changes_folder(const struct worktree *tree, const char *folder, const char *record)
{
	const char *root = tree->request.revision->root;
	char *original = build_folders_original(tree->slot, root, folder);
	char *file = path_join(original, record);
	const char *inside = path_below(file, root);

	/* A record that the change edits is a test's data. */
	if (inside && strvec_contains(&tree->survey.edited, inside))
		string_replace(&original, NULL);
	else if (!file_exists(file))
		string_replace(&original, record_elsewhere(tree, record));
	free(file);
	return original;
}

/* False if it is no build folder. */
static bool compare_folder(struct worktree *tree, const char *folder)
{
	struct build_record trunks = build_record_read(folder);
	char *changes = trunks.file ? changes_folder(tree, folder, trunks.file) : NULL;

	if (changes) {
		struct build_record own = build_record_read(changes);

		compare_records(tree, &own, &trunks);
		build_record_release(&own);
	}
	free(changes);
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
