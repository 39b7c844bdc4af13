#include "tree/layer.h"

#include "base/embedded.h"
#include "base/files.h"
#include "tree/build_folders.h"
#include "tree/project.h"
#include "tree/slot.h"

#include <sys/stat.h>
#include <unistd.h>

#define EMBEDDED_HOOKS "agents/python/tree_hooks/"
/* The hooks look for these. */
#define BUILDING SLOT_HOOKS "/building"
#define PROJECT SLOT_HOOKS "/project"
#define LAYERS "{" SLOT_LAYERS "/*," SLOT_TREE "/{*,.[!.]*}{,/*,/.[!.]*}}"
#define SITES LAYERS "/lib/python*/site-packages"
#define COVER_SECONDS 120.0

static int write_in(const char *slot, const char *name, struct span bytes, mode_t mode,
		    struct error *err)
{
	char *path = path_join(slot, name), *folder = path_parent(path);
	int rc = dir_create(folder, err) || file_write(path, bytes, err) ? -1 : 0;

	chmod(path, mode);
	free(folder);
	free(path);
	return rc;
}

int layer_prepare(const char *slot, const char *root, const char *scratch,
		  const struct strvec *names, struct error *err)
{
	struct buf project = {0};
	int rc;

	buf_append(&project, root, strlen(root) + 1);
	buf_append(&project, scratch, strlen(scratch) + 1);
	VEC_EACH (name, names)
		buf_append(&project, *name, strlen(*name) + 1);
	rc = write_in(slot, PROJECT, buf_span(&project), 0644, err);
	for (const struct embedded_file *file = embedded_files; rc == 0 && file->path; file++) {
		const char *name = string_after(file->path, EMBEDDED_HOOKS);
		char *path = string_ends(name, ".py") ? path_join(SLOT_HOOKS, name) : NULL;

		if (path)
			rc = write_in(slot, path, embedded_bytes(file), 0644, err);
		free(path);
	}
	buf_release(&project);
	return rc;
}

static void put_first(struct strvec *env, const char *name, const char *slot, const char *folder)
{
	char *path = path_join(slot, folder);

	env_add_path(env, name, path, true);
	free(path);
}

static void let_through(const char *installed, const char *folder)
{
	char *link = xasprintf("%s%s", installed, folder), *parent = path_parent(link);

	if (dir_create(parent, NULL) != 0 || symlink(folder, link) != 0)
		rmdir(parent); /* it is below the other */
	free(parent);
	free(link);
}

int layer_open(const char *slot, const char *temporary, struct error *err)
{
	char *installed = path_join(slot, SLOT_INSTALLED);

	let_through(installed, slot);
	let_through(installed, temporary);
	free(installed);
	return write_in(slot, BUILDING, span_of(""), 0644, err);
}

int layer_divert(const char *slot, struct strvec *env, struct error *err)
{
	char *installed = path_join(slot, SLOT_INSTALLED);
	char *uv = program_find("uv", env_get(env, "PATH"), NULL);
	int rc = 0;

	if (!env_get(env, "DESTDIR"))
		env_set(env, "DESTDIR", installed);
	put_first(env, "PYTHONPATH", slot, SLOT_HOOKS);
	/* The build may make its .venv afresh, where the layer already is. */
	env_set(env, "UV_VENV_CLEAR", "1");
	if (uv) {
		rc = write_in(slot, SLOT_HOOKS "/bin/uv", embedded_find(EMBEDDED_HOOKS "uv.sh"),
			      0755, err);
		put_first(env, "PATH", slot, SLOT_HOOKS "/bin");
	}
	free(installed);
	free(uv);
	return rc;
}

void layer_cover(const char *slot, const char *environment, const struct strvec *env)
{
	struct command command = {.env = *env};
	struct command_result result;

	strvec_pushf(&command.argv, "%s/bin/python", environment);
	strvec_pushf(&command.argv, "%s/" SLOT_HOOKS "/culprit_layer.py", slot);
	/* Without a layer, a command that names the environment still reaches it in the checkout.
	 */
	command_run(&command, &(struct command_options){.timeout = COVER_SECONDS}, NULL, &result,
		    NULL);
	strvec_release(&command.argv);
}

static void find_search_paths(const char *folder, struct strvec *found)
{
	const char *name = path_name(folder);
	bool is_site = string_ends(name, "-packages"), has_libraries = false;
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (entry, &names) {
		char *path = path_join(folder, *entry);
		struct stat status;

		has_libraries |= string_starts(*entry, "lib") && strstr(*entry, ".so");
		if (!is_site && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			find_search_paths(path, found);
		free(path);
	}
	if (has_libraries)
		strvec_pushf(found, "LD_LIBRARY_PATH=%s", folder);
	if (is_site || string_equals(name, "bin"))
		strvec_pushf(found, "%s=%s", is_site ? "PYTHONPATH" : "PATH", folder);
	strvec_release(&names);
}

/* The layer's own python stays off the path, so that the tests run in the job's environment. */
static void offer_programs(const char *slot)
{
	char *folder = path_join(slot, SLOT_INSTALLED "/bin");
	struct strvec programs = {0};

	files_matching(slot, SLOT_LAYERS "/*/bin/*", &programs);
	VEC_EACH (program, &programs) {
		const char *name = path_name(*program);
		char *link = path_join(folder, name);

		if (!string_starts(name, "python") && !strcasestr(name, "activate") &&
		    dir_create(folder, NULL) == 0 && symlink(*program, link) != 0)
			rmdir(folder);
		free(link);
	}
	strvec_release(&programs);
	free(folder);
}

void layer_close(const char *slot)
{
	char *building = path_join(slot, BUILDING);
	struct strvec stubs = {0};

	unlink(building);
	files_matching(slot, SITES "/*.dist-info/STUB", &stubs);
	VEC_EACH (stub, &stubs) {
		string_replace(stub, path_parent(*stub));
		tree_remove(*stub);
	}
	offer_programs(slot);
	strvec_release(&stubs);
	free(building);
}

void layer_list_search_paths(const char *slot, const char *user_home, struct strvec *search_paths)
{
	char *installed = path_join(slot, SLOT_INSTALLED);
	char *local = xasprintf("%s/" SLOT_HOME "%s/.local", slot, user_home);

	find_search_paths(installed, search_paths);
	find_search_paths(local, search_paths);
	free(local);
	free(installed);
}

/* A prefix such as /usr/local holds far more than was installed into it, and is not replaced. */
static char *counterpart_of(const char *slot, const char *root, const char *value)
{
	const char *parts[] = {SLOT_INSTALLED, SLOT_HOME, SLOT_CACHES};
	char *found = build_folders_counterpart(slot, root, value);

	for (size_t i = 0; !found && i < COUNT_OF(parts); i++) {
		char *path = xasprintf("%s/%s%s", slot, parts[i], value),
		     *real = realpath(path, NULL);
		bool serves = path_below(real, slot) &&
			      (!dir_exists(path) ||
			       (i == 0 && (!dir_exists(value) || folder_mirrors(path, value))));

		if (serves && (i == 0 || access(path, X_OK) == 0))
			found = xstrdup(path);
		free(real);
		free(path);
	}
	return found;
}

static void use_counterpart(const char *slot, const char *root, char **word)
{
	const char *value = **word == '/' ? *word : strstr(*word, "=/");
	char *path;

	value += value && value != *word;
	path = value && !path_below(value, slot) ? counterpart_of(slot, root, value) : NULL;
	if (path)
		string_replace(word, xasprintf("%.*s%s", (int)(value - *word), *word, path));
	free(path);
}

void layer_apply(const char *slot, const char *root, const struct strvec *search_paths,
		 struct command *command)
{
	struct strvec chains = {0};

	VEC_EACH (word, &command->argv) {
		use_counterpart(slot, root, word);
		/* As in env PYTHONPATH=src pytest. */
		if (string_starts(*word, "PYTHONPATH="))
			string_replace(word, xasprintf("PYTHONPATH=%s/" SLOT_HOOKS ":%s", slot,
						       strchr(*word, '=') + 1));
	}
	VEC_EACH (entry, &command->env)
		use_counterpart(slot, root, entry);
	use_counterpart(slot, root, &command->cwd);
	VEC_EACH (entry, search_paths) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));

		env_add_path(&command->env, name, *entry + strlen(name) + 1, true);
		free(name);
	}
	put_first(&command->env, "PYTHONPATH", slot, SLOT_HOOKS);
	/* uv run would take a layer for an empty environment, and fill it. */
	files_matching(slot, SITES "/~culprit.pth", &chains);
	if (chains.len)
		env_set(&command->env, "UV_NO_SYNC", "1");
	strvec_release(&chains);
}
