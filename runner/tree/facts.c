#include "tree/facts.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/proctree.h"
#include "base/text.h"
#include "tree/change.h"

#include <ctype.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	SMALL_TEXT = 4096,
	LEAST_TELLING_SIZE = 32, /* smaller files are alike by chance */
	SHORT_COMMIT = 7,
};

struct original {
	char *path;
	int64_t size;
	bool is_edit; /* of a file that trunk has too */
};

int64_t process_start_time(int pid)
{
	struct process_status status;
	struct timespec up;

	if (!process_status_read(pid, &status) || (status.started <= 0 && pid != 1))
		return 0;
	clock_gettime(CLOCK_BOOTTIME, &up);
	return file_clock_now() - up.tv_sec * 1000000000 - up.tv_nsec +
	       (int64_t)(status.started * 1e9);
}

static void list_mounts(struct strvec *mounts)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;

	while (table && (mount = getmntent(table)))
		if (!string_equals(mount->mnt_dir, "/"))
			strvec_push(mounts, mount->mnt_dir);
	if (table)
		endmntent(table);
}

static void add_original(struct finder *finder, char *path, bool is_edit)
{
	VEC_PUSH(&finder->originals,
		 (struct original){path, file_state_at(AT_FDCWD, path).size, is_edit});
}

void finder_init(struct finder *finder, const struct surroundings *around)
{
	*finder = (struct finder){*around, .image_made_before = process_start_time(1)};
	list_mounts(&finder->mounts);
	VEC_EACH (name, &around->project->products)
		strmap_set(&finder->products, *name, 0);
	VEC_EACH (name, around->edited) {
		char *there = path_join(around->tree, *name);

		strmap_set(&finder->edited, *name, 0);
		add_original(finder, path_join(around->root, *name), file_exists(there));
		free(there);
	}
	/* A build may well copy a third party's program or library into its tree. */
	VEC_EACH (path, &around->project->built) {
		if (around->building)
			break;
		strvec_push_owned(&finder->built_names, product_name(*path));
		strmap_set(&finder->products, *VEC_LAST(&finder->built_names), 0);
	}
}

void finder_release(struct finder *finder)
{
	VEC_EACH (original, &finder->originals)
		free(original->path);
	VEC_RELEASE(&finder->originals);
	packages_release(&finder->packages);
	strmap_release(&finder->edited);
	strmap_release(&finder->products);
	strvec_release(&finder->built_names);
	strvec_release(&finder->mounts);
}

/* A copy keeps the time of its content, but not that of its inode. Nor does a pulled image. */
static bool is_recent(const struct finder *finder, const char *path, const struct file_state *file)
{
	int64_t since = finder->around.since;

	return file->changed >= since &&
	       (file->modified >= since || file->changed >= finder->image_made_before ||
		path_set_has(&finder->mounts, path));
}

static bool exists_in(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	bool found = file_exists(path);

	free(path);
	return found;
}

static bool gains_or_loses_entries(const struct surroundings *around, const char *folder)
{
	bool found = false;

	for (size_t i = 0; i < around->edited->len && !found; i++) {
		const char *name = around->edited->items[i];
		const char *rest = *folder ? path_below(name, folder) : name;
		char *entry =
			rest ? xstrndup(name, (size_t)(rest - name) + strcspn(rest, "/")) : NULL;

		found = entry && exists_in(around->root, entry) != exists_in(around->tree, entry);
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

static bool has_name(const struct finder *finder, struct span word)
{
	char *name = package_name_normalised(word);
	bool found = strvec_contains(&finder->around.project->names, name);

	free(name);
	return found;
}

static bool is_ending(const struct places *places, const char *word)
{
	VEC_EACH (pattern, &places->package_endings)
		if (wildcard_matches(*pattern, word))
			return true;
	return false;
}

/* For a project k: k, libk1, python3-k, k-cu12, libk-tests. */
static bool names_project(const struct finder *finder, const char *package)
{
	char *name = package_name_normalised(span_of(package)), *dash;
	bool found;

	for (;;) {
		struct span bare = span_of(name);

		found = has_name(finder, bare);
		if (span_take(&bare, "lib") || span_take(&bare, "python3-")) {
			found |= has_name(finder, bare);
			while (bare.len && strchr("0123456789-", bare.data[bare.len - 1]))
				bare.len--;
			found |= has_name(finder, bare);
		}
		dash = strrchr(name, '-');
		if (found || !dash || !is_ending(finder->around.places, dash + 1))
			break;
		*dash = '\0';
	}
	free(name);
	return found;
}

static bool is_in_installed_module(const struct finder *finder, const char *path)
{
	bool found = false;

	VEC_EACH (module, &finder->around.project->modules) {
		const char *name = path_name(*module) - 1, *at = path;

		while (!found && (at = strstr(at, name))) {
			char *parent = xstrndup(path, (size_t)(at - path));
			char *folder = xasprintf("%s%s", parent, name);

			at += strlen(name);
			found = *at == '/' && !exists_in(parent, "__init__.py") &&
				folder_mirrors(folder, *module);
			free(folder);
			free(parent);
		}
	}
	return found;
}

static bool is_product(const struct finder *finder, const char *path)
{
	char *name = product_name(path);
	bool found = strmap_get(&finder->products, name) >= 0;

	free(name);
	return found;
}

bool finder_knows_name(const struct finder *finder, const char *word)
{
	VEC_EACH (module, &finder->around.project->modules)
		if (string_equals(path_name(*module), word))
			return true;
	return has_name(finder, span_of(word));
}

/* A compiler and a linker leave the paths of sources and of the build folder in what they make. */
static bool was_built_in_checkout(const char *root, const char *path, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	size_t len = strlen(root);
	bool found = false;

	close(fd);
	if (bytes == MAP_FAILED)
		return false;
	for (const char *at = bytes;
	     !found && (at = memmem(at, size - (size_t)(at - bytes), root, len)); at += len) {
		char *named =
			xstrndup(at, strnlen(at, MIN(size - (size_t)(at - bytes), SMALL_TEXT)));

		/* The root alone, such as /src, may have been anyone's. */
		found = (at == bytes || !at[-1]) && path_below(named, root) && file_exists(named) &&
			(named[len] || strchr(root + 1, '/'));
		free(named);
	}
	munmap(bytes, size);
	return found;
}

/* Installing may rewrite a file, such as a script's first line. */
static bool is_named_as_edited(const struct finder *finder, const char *path, bool runs)
{
	const char *name = path_name(path);

	if (!runs && (!string_ends(name, ".py") || string_starts(name, "__")))
		return false;
	VEC_EACH (edited, finder->around.edited)
		if (string_equals(path_name(*edited), name))
			return true;
	return false;
}

/* With `places`, only folders inside one of those count. */
static bool lies_in_folder_of_name(const struct finder *finder, const char *path,
				   const struct strvec *places)
{
	struct span rest = span_of(path), folder;
	bool found = false;

	while (!found && span_split(&rest, '/', &folder) && rest.len) {
		char *above;

		if (folder.len <= 2 || !has_name(finder, folder))
			continue;
		above = xstrndup(path, (size_t)(folder.data - path) - 1);
		found = !places || path_set_has(places, above);
		free(above);
	}
	return found;
}

/* As after `cargo install`, or `make install` with /opt/rocm as its prefix. */
static bool was_added_to_toolchain(const struct finder *finder, const char *path, bool runs)
{
	const struct strvec *toolchains = &finder->around.places->toolchains;

	return path_set_has(toolchains, path) && ((runs && is_product(finder, path)) ||
						  lies_in_folder_of_name(finder, path, toolchains));
}

static bool is_archive(const char *path)
{
	static const char *const endings[] = {".whl", ".egg", ".zip", ".pyz", ".pex", ".conda",
					      ".deb", ".rpm", ".tar", ".tgz", NULL};

	return string_index(endings, strrchr(path, '.')) >= 0 || strstr(path_name(path), ".tar.");
}

/* For a file that no package owns, which leaves only its name and content to go by. */
static bool looks_like_project(const struct finder *finder, const char *path,
			       const struct file_state *file, unsigned known)
{
	bool supplied = known & INPUT_SUPPLIED;
	bool runs = file->mode & S_IXUSR, is_code = runs || file_is_library(path);

	if (string_equals(path_name(path), "CTestTestfile.cmake") ||
	    (is_archive(path) &&
	     has_name(finder, (struct span){path_name(path), strcspn(path_name(path), "-.")})) ||
	    (is_code && is_product(finder, path) && (!supplied || file_is_library(path))))
		return true;
	if (supplied)
		return known & INPUT_RECENT && was_added_to_toolchain(finder, path, runs);
	if (string_starts(path, "/usr/bin/") || string_starts(path, "/usr/lib/"))
		return false;
	return is_named_as_edited(finder, path, runs) ||
	       (is_code && file_is_compiled(path) &&
		(lies_in_folder_of_name(finder, path, NULL) ||
		 was_built_in_checkout(finder->around.root, path,
				       (size_t)file_state_at(AT_FDCWD, path).size)));
}

/* A project's own "util" is not the libutil.so of the C library's package. */
static bool is_named_after_product(const struct finder *finder, const struct package *package,
				   const char *path)
{
	char *product = product_name(path), *name = package_name_normalised(span_of(package->name));
	bool named;

	string_replace(&product, package_name_normalised(span_of(product)));
	named = string_starts(path_name(path), "lib") && file_is_library(path) &&
		is_product(finder, path) && strstr(name, product);
	free(name);
	free(product);
	return named;
}

static bool package_is_project(const struct finder *finder, const struct package *package,
			       const char *path)
{
	char *origin = package->origin ? path_resolved(package->origin) : NULL;
	const char *inside = origin ? path_below(origin, finder->around.root) : NULL;
	/* A third party's wheel may be kept in the repository. */
	bool from_checkout =
		inside && !(string_ends(inside, ".whl") && exists_in(finder->around.tree, inside) &&
			    strmap_get(&finder->edited, inside) < 0);

	free(origin);
	return from_checkout || names_project(finder, package->name) ||
	       is_named_after_product(finder, package, path);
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

static unsigned facts_of_origin(struct finder *finder, const char *path,
				const struct file_state *file, unsigned known,
				const struct package **package)
{
	const struct owned_file *owned = packages_find(&finder->packages, path, false);
	bool in_module = is_in_installed_module(finder, path);
	bool suspect = !owned && (in_module || is_copy(finder, path, file, false) ||
				  looks_like_project(finder, path, file, known));
	unsigned facts = only_points_at_code(path, file) ? INPUT_RECORD : 0;

	if (!owned && !(known & INPUT_IN_CHECKOUT) && (suspect || known & INPUT_RECENT))
		owned = packages_find(&finder->packages, path, true);
	if (equals_product_of_tree(finder, path))
		facts |= INPUT_AS_ON_TRUNK;
	else if (!(known & INPUT_IN_CHECKOUT) && is_copy(finder, path, file, owned))
		facts |= INPUT_EDITED;
	if (!owned)
		return facts |
		       (suspect && (!(known & INPUT_IN_CHECKOUT) || strstr(path, "-packages/"))
				? INPUT_OF_PROJECT
				: 0);
	*package = owned->package;
	if (in_module || package_is_project(finder, owned->package, path))
		facts |= INPUT_OF_PROJECT;
	if (known & INPUT_RECENT && owned_file_is_altered(owned, file))
		facts |= INPUT_ALTERED;
	return facts | INPUT_PACKAGED;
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
	bool found = exists_in(folder, "pyvenv.cfg");

	free(folder);
	return found;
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
	if (path_set_has(&places->toolchains, path) || path_set_has(&places->downloads, path) ||
	    path_set_has(&places->settings, path))
		facts |= INPUT_SUPPLIED;
	if (path_set_has(finder->around.caches, path))
		facts |= INPUT_IN_CACHE;
	if (!inside && names_commit(path, finder->around.commit))
		facts |= INPUT_AS_ON_TRUNK;
	return facts | (is_recent(finder, path, file) ? INPUT_RECENT : 0);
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
