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
	VEC_EACH (name, &names)
		found |= (is_compiled(tree, *name) && strstr(recipe, *name)) ||
			 (string_ends(*name, ".pyx") && strstr(recipe, "cythonize"));
	strvec_release(&names);
	return found;
}

static bool is_source_of_extension(const struct worktree *tree, const char *name)
{
	char *path = path_join(tree->path, name), *folder = path_parent(path);
	bool found = false;

	for (string_replace(&path, xstrdup(folder)); !found && path_below(path, tree->path);
	     string_replace(&path, path_parent(path))) {
		char *setup = path_join(path, "setup.py");
		struct buf recipe = {0};

		file_read_text(setup, LONGEST_RECIPE, &recipe);
		found = strstr(buf_string(&recipe), "ext_modules") &&
			names_source_in(tree, recipe.data, folder);
		buf_release(&recipe);
		free(setup);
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
	/* If the change keeps an optional one from compiling, both sides lack it, and fail alike.
	 */
	VEC_EACH (name, &survey->edited)
		if (is_compiled(tree, *name) && is_source_of_extension(tree, *name))
			input_list_add(&survey->objections,
				       (struct used_input){*name, INPUT_NOT_BUILT | INPUT_EDITED});
}
