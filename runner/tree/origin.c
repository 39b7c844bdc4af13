#include "tree/origin.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "model/inputs.h"
#include "tree/archives.h"
#include "tree/change.h"
#include "tree/identity.h"

enum {
	SMALL_TEXT = 4096,
};

static bool equals_product_of_tree(const struct finder *finder, const char *path)
{
	VEC_EACH (built, &finder->around.project->built)
		if (string_equals(path_name(*built), path_name(path)) &&
		    path_below(*built, finder->around.tree) && files_are_equal(*built, path))
			return true;
	return false;
}

/* The change may add a copy of a third party's file, but an edit of trunk's is its own. */
static bool is_copy(const struct finder *finder, const char *path, const struct file_state *file,
		    bool packaged)
{
	VEC_EACH (original, &finder->originals) {
		bool named_alike;

		if (original->size != file->size || !file->size)
			continue;
		named_alike = string_equals(path_name(original->path), path_name(path));
		if ((packaged ? named_alike && original->is_edit
			      : named_alike || file->size >= LEAST_TELLING_SIZE) &&
		    files_are_equal(original->path, path))
			return true;
	}
	return false;
}

/* A store keeps what was built from this machine's sources apart from downloads, or labels it. */
static bool is_local_build(const struct finder *finder, const char *path)
{
	const struct places *places = finder->around.places;
	char *folder = path_parent(path), *label = path_join(folder, "origin.json");
	json_t *origin = string_ends(path, ".whl") ? json_load_file(label, 0, NULL) : NULL;
	bool found = (path_set_has(&places->local_builds, path) && !string_ends(path, ".lock")) ||
		     string_starts(json_text_at(origin, "url"), "file:");

	json_decref(origin);
	free(label);
	free(folder);
	return found && path_set_has(&places->package_stores, path);
}

/* A path file that runs no code of its own, or the launcher of an entry point. */
static bool only_points_at_code(const char *path, const struct file_state *file)
{
	bool is_path_file = wildcard_matches("*-packages/*.pth", path), points;
	struct buf text = {0};
	struct span rest, line;

	if (file->size > SMALL_TEXT || (!is_path_file && !strstr(path, "/bin/")))
		return false;
	points = file_read(path, SMALL_TEXT, &text, NULL) == 0;
	if (!is_path_file)
		points &= wildcard_matches("#!*python*\nfrom * import *__main__*sys.exit(*())\n",
					   buf_string(&text)) &&
			  !strstr(buf_string(&text), "\ndef ");
	for (rest = buf_span(&text); is_path_file && span_split(&rest, '\n', &line);)
		points &= !span_starts(line, "import") || span_find(line, "addsitedir(");
	buf_release(&text);
	return points;
}

unsigned facts_of_origin(struct finder *finder, const char *path, const struct file_state *file,
			 unsigned known, const struct package **package)
{
	const struct owned_file *owned = packages_find(&finder->packages, path, false);
	bool in_module = is_in_installed_module(finder, path);
	bool suspect = !owned && (in_module || is_copy(finder, path, file, false) ||
				  looks_like_project(finder, path, file, known) ||
				  (known & INPUT_RECENT && is_local_build(finder, path)));
	unsigned facts = only_points_at_code(path, file) ? INPUT_RECORD : 0;

	if (!owned && !(known & INPUT_IN_CHECKOUT) && (suspect || known & INPUT_RECENT))
		owned = packages_find(&finder->packages, path, true);
	if (equals_product_of_tree(finder, path))
		facts |= INPUT_AS_ON_TRUNK;
	else if (!(known & INPUT_IN_CHECKOUT) &&
		 (is_copy(finder, path, file, owned) ||
		  (!owned && archive_holds_change(finder, path, file))))
		facts |= INPUT_EDITED;
	if (!owned)
		return facts |
		       (suspect && (!(known & INPUT_IN_CHECKOUT) || strstr(path, "-packages/"))
				? INPUT_OF_PROJECT
				: 0);
	*package = owned->package;
	if (in_module || package_is_project(finder, owned->package, path))
		facts |= INPUT_OF_PROJECT;
	if (known & INPUT_RECENT && owned_file_is_altered(owned, file, &finder->age))
		facts |= INPUT_ALTERED;
	return facts | INPUT_PACKAGED;
}
