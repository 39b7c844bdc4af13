#include "tree/worktree.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/proctree.h"
#include "base/strmap.h"
#include "base/text.h"
#include "tree/export.h"
#include "tree/installs.h"
#include "tree/relocate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A slot is a locked folder that holds the tree and, once its build has succeeded, the stamp. */
#define STAMP "built"

enum {
	KEPT_BUILDS = 3
};

/* Variables that make one command build something else. */
static const char *const build_variables[] = {
	"CC=*",    "CXX=*",       "*FLAGS=*",  "CMAKE_*", "CUDA_HOME=*",    "CUDACXX=*",
	"DEBUG=*", "CUDAARCHS=*", "*_ARCH*=*", "USE_*",   "CONDA_PREFIX=*", "VIRTUAL_ENV=*",
};

static bool is_usable_cache(const char *path, const char *root)
{
	struct stat status;

	return !path_below(path, root) && dir_create(path, NULL) == 0 &&
	       lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       chmod(path, 0700) == 0;
}

static char *cache_folder(const char *root, struct error *err)
{
	const char *cache = env_lookup("XDG_CACHE_HOME"), *home = env_lookup("HOME");
	const char *temporary = env_lookup("TMPDIR");
	struct strvec parents = {0};
	char *folder = NULL;

	if (cache)
		strvec_push(&parents, cache);
	if (home && dir_exists(home))
		strvec_pushf(&parents, "%s/.cache", home);
	if (temporary)
		strvec_push(&parents, temporary);
	strvec_push(&parents, "/tmp");
	for (size_t i = 0; i < parents.len && !folder; i++) {
		char *parent = path_absolute(parents.items[i]);

		folder = xasprintf("%s/" WORKTREES_FOLDER "%u", parent, (unsigned)geteuid());
		if (!is_usable_cache(folder, root))
			string_replace(&folder, NULL);
		free(parent);
	}
	strvec_release(&parents);
	if (!folder)
		error_format(err, ERR_SYSTEM,
			     "there is no folder for trunk's build; set XDG_CACHE_HOME to one");
	return folder;
}

static char *slot_name(const char *commit, const char *build, const struct strvec *env)
{
	uint64_t hash = hash_bytes(HASH_START, span_of(build));

	/* A sum, because the order of the variables means nothing. */
	VEC_EACH (entry, env) {
		char *name = xasprintf("%.*s=", (int)strcspn(*entry, "="), *entry);

		for (size_t i = 0; i < COUNT_OF(build_variables); i++)
			if (wildcard_matches(build_variables[i], name))
				hash += hash_bytes(HASH_START, span_of(*entry));
		free(name);
	}
	return xasprintf("%.16s-%016" PRIx64, commit, hash);
}

static bool is_built(int slot)
{
	return faccessat(slot, STAMP, F_OK, 0) == 0;
}

/* False also when another run evicted the slot between our opening and locking it. */
static bool try_lock(int slot, int kind)
{
	struct stat status;

	return flock(slot, kind | LOCK_NB) == 0 && fstat(slot, &status) == 0 && status.st_nlink > 0;
}

/* Gives the slot, locked: shared if it is built, and otherwise exclusively. */
static int claim_slot(const char *path, const struct command_options *options, struct error *err)
{
	double deadline = clock_now() + options->timeout;

	while (!interrupt_signal()) {
		int slot;

		if (dir_create(path, err) != 0)
			return -1;
		slot = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (slot < 0 && errno == ENOENT)
			continue; /* evicted just now */
		if (slot < 0)
			return error_errno(err, "cannot open %s", path);
		errno = 0;
		if (try_lock(slot, LOCK_SH) && (is_built(slot) || try_lock(slot, LOCK_EX)))
			return slot;
		if (errno && errno != EWOULDBLOCK && errno != ENOENT) {
			error_format_errno(err, "cannot lock %s", path);
			close(slot);
			return -1;
		}
		close(slot);
		if (options->timeout > 0 && clock_now() > deadline)
			return error_set(err, ERR_SYSTEM, "another run is still building trunk");
		if (options->on_output)
			options->on_output(options->context, span_of(""));
		clock_sleep(0.1 + (double)(random_bits() % 100) / 1000);
	}
	return error_set(err, ERR_SYSTEM, "interrupted");
}

struct idle_slot {
	char *path;
	int lock;
	double used_at; /* 0 for a build that never finished */
};

static int most_recent_first(const void *a, const void *b)
{
	double first = ((const struct idle_slot *)a)->used_at;
	double second = ((const struct idle_slot *)b)->used_at;

	return (first < second) - (first > second);
}

/* Makes room for one more build. Slots that a run is using stay. */
static void evict_slots(const char *cache)
{
	VEC(struct idle_slot) idle = {0};
	struct strvec names = {0};

	dir_list(cache, &names);
	VEC_EACH (name, &names) {
		struct idle_slot slot = {.path = path_join(cache, *name)};
		struct stat stamp;

		slot.lock = open(slot.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (slot.lock >= 0 && fstatat(slot.lock, STAMP, &stamp, 0) == 0)
			slot.used_at = (double)stamp.st_mtime + (double)stamp.st_mtim.tv_nsec / 1e9;
		VEC_PUSH(&idle, slot);
	}
	if (idle.len)
		qsort(idle.items, idle.len, sizeof(*idle.items), most_recent_first);
	VEC_EACH (slot, &idle) {
		if ((slot - idle.items >= KEPT_BUILDS - 1 || slot->used_at == 0) &&
		    try_lock(slot->lock, LOCK_EX) && (slot->used_at > 0 || !is_built(slot->lock))) {
			unlinkat(slot->lock, STAMP, 0);
			tree_remove(slot->path);
		}
		if (slot->lock >= 0)
			close(slot->lock);
		free(slot->path);
	}
	VEC_RELEASE(&idle);
	strvec_release(&names);
}

static int run_build(const struct relocation *move, const char *build, const struct strvec *env,
		     const struct command_options *options, struct error *err)
{
	struct command command = {.cwd = xstrdup(move->to)};
	struct buf output = {0}, account = {0};
	struct command_result result;
	int rc;

	strvec_push_each(&command.argv, "/bin/sh", "-c");
	strvec_push_owned(&command.argv, relocate_text(move, build));
	strvec_push_array(&command.env, env->items);
	if (!command.env.len)
		env_inherit(&command.env);
	ci_remove_tokens(&command.env);
	git_isolate_environment(&command.env);
	relocate_environment(move, move->from, &command.env);
	env_set(&command.env, "PWD", move->to);
	rc = command_run(&command, options, &output, &result, err);
	if (rc == 0 && !command_succeeded(&result)) {
		buf_puts(&account, result.timed_out ? "ran out of time" : "failed with ");
		if (!result.timed_out)
			wait_status_describe(&account, result.wait_status);
		quote_output_end(&account, &output);
		rc = error_set(err, ERR_SYSTEM, "trunk's build %s", account.data);
	}
	buf_release(&account);
	buf_release(&output);
	command_release(&command);
	return rc;
}

static int fill_slot(const struct worktree *worktree, const struct revision *revision,
		     const char *build, const struct strvec *env,
		     const struct command_options *options, struct error *err)
{
	struct relocation move = {revision->root, worktree->path};
	int stamp;

	if (export_commit(revision->root, revision->base, worktree->path, options, err) != 0)
		return error_context(err, "cannot check out trunk at %.12s", revision->base);
	if (run_build(&move, build, env, options, err) != 0)
		return -1;
	stamp = openat(worktree->lock, STAMP, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (stamp < 0)
		return error_errno(err, "cannot keep trunk's build in %s", worktree->path);
	close(stamp);
	flock(worktree->lock, LOCK_SH);
	return 0;
}

int worktree_prepare(struct worktree *worktree, const struct revision *revision, const char *build,
		     const struct strvec *env, const struct command_options *options,
		     struct error *err)
{
	char *cache, *slot;
	int rc = 0;

	*worktree = (struct worktree){0};
	if (!revision->base)
		return error_set(err, ERR_USAGE, "there is no baseline to build");
	if (build_installs_into_shared_python(build))
		return error_set(
			err, ERR_USAGE,
			"the build command would install trunk over the change in their shared "
			"Python environment; build in place, as with setup.py build_ext --inplace");
	if (!(cache = cache_folder(revision->root, err)))
		return -1;
	slot = slot_name(revision->base, build, env);
	string_replace(&slot, path_join(cache, slot));
	worktree->path = path_join(slot, "tree");
	worktree->lock = claim_slot(slot, options, err);
	if (worktree->lock < 0) {
		rc = -1;
	} else if (is_built(worktree->lock) && dir_exists(worktree->path)) {
		worktree->reused = true;
		utimensat(worktree->lock, STAMP, NULL, 0);
		flock(worktree->lock, LOCK_SH);
	} else {
		unlinkat(worktree->lock, STAMP, 0);
		evict_slots(cache);
		rc = fill_slot(worktree, revision, build, env, options, err);
		if (rc != 0)
			tree_remove(slot);
	}
	if (rc != 0)
		worktree_release(worktree);
	free(slot);
	free(cache);
	return rc;
}

void worktree_release(struct worktree *worktree)
{
	if (worktree->path && worktree->lock >= 0)
		close(worktree->lock);
	free(worktree->path);
	*worktree = (struct worktree){0};
}
