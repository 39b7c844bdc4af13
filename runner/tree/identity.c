#include "tree/identity.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "model/inputs.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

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

bool is_in_installed_module(const struct finder *finder, const char *path)
{
	bool found = false;

	VEC_EACH (module, &finder->around.project->modules) {
		const char *name = path_name(*module) - 1, *at = path;

		while (!found && (at = strstr(at, name))) {
			char *parent = xstrndup(path, (size_t)(at - path));
			char *folder = xasprintf("%s%s", parent, name);

			at += strlen(name);
			found = *at == '/' && !file_exists_in(parent, "__init__.py") &&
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
		char *named = xstrndup(at, strnlen(at, MIN(size - (size_t)(at - bytes), PATH_MAX)));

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

bool is_archive(const char *path)
{
	static const char *const endings[] = {".whl", ".egg", ".zip", ".pyz", ".pex", ".conda",
					      ".deb", ".rpm", ".tar", ".tgz", NULL};

	return string_index(endings, strrchr(path, '.')) >= 0 || strstr(path_name(path), ".tar.");
}

bool looks_like_project(const struct finder *finder, const char *path,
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

bool package_is_project(const struct finder *finder, const struct package *package,
			const char *path)
{
	char *origin = package->origin ? path_resolved(package->origin) : NULL;
	const char *inside = origin ? path_below(origin, finder->around.root) : NULL;
	/* A third party's wheel may be kept in the repository. */
	bool from_checkout = inside && !(string_ends(inside, ".whl") &&
					 file_exists_in(finder->around.tree, inside) &&
					 strmap_get(&finder->edited, inside) < 0);

	free(origin);
	return from_checkout || names_project(finder, package->name) ||
	       is_named_after_product(finder, package, path);
}
