#include "tree/extensions.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/state.h"

enum {
	LONGEST_RECIPE = 1 << 20
};

static bool is_unbuilt(const struct worktree *tree, const char *path)
{
	const char *inside = path_below(path, tree->request.revision->root);
	char *there = inside ? path_join(tree->path, inside) : NULL;
	bool in_module = strstr(path_name(path), ".cpython-") || strstr(path_name(path), ".abi3.");

	VEC_EACH (module, &tree->survey.project.modules)
		in_module |= path_below(path, *module) != NULL;
	in_module &= there && file_is_library(path) && !file_exists(there) &&
		     !string_starts(inside, "build/");
	free(there);
	return in_module;
}

static bool is_compiled(const struct worktree *tree, const char *path)
{
	return path_set_has(&tree->places.code_files, path) && !string_ends(path, ".py");
}

/* Any source of the folder will do, since headers are seldom named. */
static bool names_source_in(const struct worktree *tree, const char *recipe, const char *folder)
{
	struct strvec names = {0};
	bool found = false;

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *all = is_compiled(tree, *name) ? xasprintf("*%s", strrchr(*name, '.')) : NULL;

		found |= all && (strstr(recipe, *name) || strstr(recipe, all) ||
				 (string_ends(*name, ".pyx") && strstr(recipe, "cythonize")));
		free(all);
	}
	strvec_release(&names);
	return found;
}

/* Headers may lie apart from any source, as in include/ or src/detail. */
static bool names_header_folder(const struct worktree *tree, const char *recipe, const char *inside)
{
	char *top = xstrndup(inside, strcspn(inside, "/"));
	bool found = path_set_has(&tree->places.header_files, inside) && strstr(recipe, top);

	free(top);
	return found;
}

/* With a `source`, from that. */
static bool builds_library(const struct worktree *tree, const char *path, const char *source)
{
	struct buf recipe = {0};
	bool found = false;

	file_read_text(path, LONGEST_RECIPE, &recipe);
	VEC_EACH (word, &tree->places.library_words)
		found |= strstr(buf_string(&recipe), *word) != NULL;
	if (found && source) {
		char *folder = path_parent(source), *base = path_parent(path);

		found = names_source_in(tree, buf_string(&recipe), folder) ||
			names_header_folder(tree, buf_string(&recipe), path_below(source, base));
		free(base);
		free(folder);
	}
	buf_release(&recipe);
	return found;
}

static bool goes_into_library(const struct worktree *tree, const char *name)
{
	const struct strvec *recipes = &tree->places.build_recipes;
	char *path = path_join(tree->path, name), *folder = path_parent(path);
	bool found = strvec_contains(recipes, path_name(name)) && builds_library(tree, path, NULL);
	bool is_source = is_compiled(tree, name) || path_set_has(&tree->places.header_files, name);

	for (; !found && is_source && path_below(folder, tree->path);
	     string_replace(&folder, path_parent(folder))) {
		VEC_EACH (recipe, recipes) {
			char *file = path_join(folder, *recipe);

			found = found || builds_library(tree, file, path);
			free(file);
		}
	}
	free(folder);
	free(path);
	return found;
}

void extensions_find_unbuilt(struct worktree *tree)
{
	struct survey *survey = &tree->survey;

	VEC_EACH (path, &survey->project.built)
		if (is_unbuilt(tree, *path))
			input_list_add(
				&survey->objections,
				(struct used_input){
					(char *)path_below(*path, tree->request.revision->root),
					INPUT_NOT_BUILT});
	/* If the change breaks the build of an optional one, both sides fail for lack of it. */
	VEC_EACH (name, &survey->edited)
		if (goes_into_library(tree, *name))
			input_list_add(&survey->objections,
				       (struct used_input){*name, INPUT_NOT_BUILT | INPUT_EDITED});
}
