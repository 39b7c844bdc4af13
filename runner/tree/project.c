#include "tree/project.h"

#include "base/files.h"
#include "base/path_set.h"
#include "config/regex.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	BUILD_FILE_LIMIT = 4 << 20
};

// clang-format off
const struct shape project_names_shape = SHAPE(struct project_names,
	FIELD(struct project_names, names, STRINGS),
	FIELD(struct project_names, products, STRINGS),
	FIELD(struct project_names, modules, STRINGS),
	FIELD(struct project_names, built, STRINGS));
// clang-format on

struct walk {
	struct project_names *project;
	const struct places *places;
	const struct strvec *edited;
	struct strvec *environments;
	struct regex *expressions; /* one for each rule */
	size_t root_len;
};

char *package_name_normalised(struct span name)
{
	char *text = span_dup(name);

	for (char *at = text; *at; at++)
		*at = (char)(strchr("_.", *at) ? '-' : tolower((unsigned char)*at));
	return text;
}

bool file_is_library(const char *path)
{
	return string_ends(path, ".so") || strstr(path_name(path), ".so.") ||
	       string_ends(path, ".a");
}

char *product_name(const char *path)
{
	const char *name = path_name(path);

	if (file_is_library(path) && string_starts(name, "lib"))
		name += strlen("lib");
	return xstrndup(name, strcspn(name, "."));
}

bool file_is_compiled(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[8] = "";

	if (fd < 0)
		return false;
	if (pread(fd, magic, sizeof(magic) - 1, 0) < 0)
		*magic = '\0';
	close(fd);
	return string_starts(magic, "\177ELF") || string_starts(magic, "!<arch>");
}

static void list_stems(const char *folder, struct strvec *stems)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		(*name)[strcspn(*name, ".")] = '\0';
		if (**name && !string_equals(*name, "__pycache__") &&
		    (!stems->len || !string_equals(*VEC_LAST(stems), *name)))
			strvec_push(stems, *name);
	}
	strvec_release(&names);
}

/* An install gains generated files, and loses tests. A stub or a test folder has little in common.
 */
bool folder_mirrors(const char *installed, const char *source)
{
	struct strvec ours = {0}, theirs = {0};
	size_t common = 0;
	bool mirrors;

	list_stems(source, &ours);
	list_stems(installed, &theirs);
	VEC_EACH (stem, &ours)
		common += strvec_contains(&theirs, *stem);
	mirrors = 2 * common > ours.len && 4 * common >= theirs.len;
	strvec_release(&ours);
	strvec_release(&theirs);
	return mirrors;
}

static void read_names(struct walk *walk, const char *path, size_t position)
{
	bool builds = walk->places->names.items[position].builds;
	struct buf text = {0};
	struct match match;
	struct span rest;

	file_read(path, BUILD_FILE_LIMIT, &text, NULL);
	for (rest = buf_span(&text); regex_match(&walk->expressions[position], rest, &match);
	     rest = span_from(rest, (size_t)(match.whole.data - rest.data) + match.whole.len)) {
		struct span name = match.groups[GROUP_VALUE], bare = name;

		strvec_push_owned(builds ? &walk->project->products : &walk->project->names,
				  builds ? span_dup(name) : package_name_normalised(name));
		if (builds && span_take(&bare, "lib"))
			strvec_push_owned(&walk->project->products, span_dup(bare));
	}
	buf_release(&text);
}

/* Most files have an ending that spares them a look. */
static bool may_be_built(const char *path)
{
	return !strchr(path_name(path), '.') || file_is_library(path) ||
	       string_ends(path, ".exe") || string_ends(path, ".out") || string_ends(path, ".bin");
}

static void visit_file(struct walk *walk, const char *path)
{
	for (size_t i = 0; i < walk->places->names.len; i++)
		if (path_set_has(&walk->places->names.items[i].files, path + walk->root_len))
			read_names(walk, path, i);
	if (may_be_built(path) && (file_is_library(path) || access(path, X_OK) == 0) &&
	    (file_is_compiled(path) || !strchr(path_name(path), '.')))
		strvec_push(&walk->project->built, path);
}

static bool is_untouched(const struct walk *walk, const char *relative)
{
	VEC_EACH (name, walk->edited)
		if (path_below(*name, relative))
			return false;
	return true;
}

static bool is_left_out(struct walk *walk, const char *folder)
{
	static const char *const names[] = {".git",         "__pycache__",   "CMakeFiles",
					    "node_modules", "site-packages", "meson-private",
					    ".tox",         ".nox",          NULL};
	const char *anchored = folder + walk->root_len;

	if (file_exists_in(folder, "pyvenv.cfg")) {
		if (walk->environments)
			strvec_push(walk->environments, folder);
		return true;
	}
	return string_index(names, path_name(folder)) >= 0 ||
	       file_exists_in(folder, "conda-meta") || places_are_common(walk->places, folder) ||
	       ((path_set_has(&walk->places->vendored, anchored) ||
		 file_exists_in(folder, ".git")) &&
		is_untouched(walk, anchored + 1));
}

static void visit_folder(struct walk *walk, const char *folder, bool in_package)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;

	if (!in_package && file_exists_in(folder, "__init__.py")) {
		strvec_push(&walk->project->modules, folder);
		in_package = strlen(folder) > walk->root_len;
	}
	while (dir && (entry = readdir(dir))) {
		char *path = path_join(folder, entry->d_name);
		bool is_folder = entry->d_type == DT_DIR ||
				 (entry->d_type == DT_UNKNOWN && dir_exists(path));

		if (is_folder && !string_equals(entry->d_name, ".") &&
		    !string_equals(entry->d_name, "..") && !is_left_out(walk, path))
			visit_folder(walk, path, in_package);
		else if (!is_folder && (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN))
			visit_file(walk, path);
		free(path);
	}
	if (dir)
		closedir(dir);
}

static void drop_repeats(struct strvec *list)
{
	size_t kept = 0;

	strvec_sort(list);
	VEC_EACH (item, list) {
		if (kept && string_equals(list->items[kept - 1], *item))
			free(*item);
		else
			list->items[kept++] = *item;
	}
	if (list->items)
		list->items[list->len = kept] = NULL;
}

void project_names_read(struct project_names *project, const struct places *places,
			const char *root, const struct strvec *edited, struct strvec *environments)
{
	struct walk walk = {project,
			    places,
			    edited,
			    environments,
			    xcalloc(places->names.len, sizeof(struct regex)),
			    strlen(root)};

	for (size_t i = 0; i < places->names.len; i++)
		walk.expressions[i].source = places->names.items[i].match;
	visit_folder(&walk, root, false);
	for (size_t i = 0; i < places->names.len; i++)
		regex_forget(&walk.expressions[i]);
	free(walk.expressions);
	drop_repeats(&project->names);
	drop_repeats(&project->products);
	drop_repeats(&project->modules);
	drop_repeats(&project->built);
}
