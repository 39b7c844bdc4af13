#include "worker/altered.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/route.h"
#include "git/git.h"
#include "tree/places.h"

#include <fcntl.h>

enum {
	/* The tests wait for these few milliseconds' worth of names, and not for the rest. */
	FIRST_NAMES = 1000,
	FIRST_NAMES_ELSEWHERE = 500,
	MOST_NAMES = 50000,
	WIDEST_FOLDER = 5000,
	CACHE_DEPTH = 2,
};

static void add_place(struct inventory *inventory, const char *path, int depth)
{
	char *resolved = string_starts(path, "/") ? path_resolved(path) : NULL;

	if (resolved)
		inventory_add(inventory, resolved, depth);
	free(resolved);
}

void altered_take_inventory(struct inventory *inventory, const char *root, const char *cwd,
			    const struct strvec *env, int nth)
{
	const char *shared[] = {env_get(env, "HOME"), "/dev/shm", env_get(env, "TMPDIR"), "/tmp"};
	struct places places;

	inventory->widest = WIDEST_FOLDER;
	add_place(inventory, root, INT_MAX);
	add_place(inventory, cwd, path_below(cwd, root) ? INT_MAX : CACHE_DEPTH);
	inventory_fill(inventory, FIRST_NAMES);
	places_load(&places, env, &(struct strvec){0}, root);
	VEC_EACH (cache, &places.caches)
		add_place(inventory, *cache, CACHE_DEPTH);
	places_release(&places);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		add_place(inventory, shared[i], 0);
	inventory_fill(inventory, inventory->count + FIRST_NAMES_ELSEWHERE);
	/* A script may start hundreds of suites. */
	inventory_fill_meanwhile(inventory, (size_t)(MOST_NAMES / nth));
}

static void remember(struct altered *altered, struct strmap *set, const char *path)
{
	strvec_push(&altered->kept, path);
	strmap_set(set, *VEC_LAST(&altered->kept), 0);
}

void altered_exempt(struct altered *altered, const char *path)
{
	remember(altered, &altered->redone, path);
}

static bool is_exempt(const struct altered *altered, const char *path)
{
	for (const char *end = path + strlen(path); end && end > path;
	     end = memrchr(path, '/', (size_t)(end - path)))
		if (strmap_get_span(&altered->redone, (struct span){path, (size_t)(end - path)}) >=
		    0)
			return true;
	return path_set_has(altered->ignored, path);
}

static void note(struct altered *altered, const char *path, const char *listed)
{
	VEC_PUSH(&altered->found, (struct altered_path){xstrdup(path), xstrdup(listed)});
}

/* A folder that was read while the tests ran may have lost something already. */
static const struct inventory_folder *as_it_was(const struct altered *altered, const char *path)
{
	const struct inventory_folder *folder = inventory_folder(altered->before, path);

	return folder && folder->changed < MAX(altered->began, altered->before->taken) ? folder
										       : NULL;
}

static bool is_local(const struct altered *altered, const char *path)
{
	return path_below(path, altered->root) || path_set_has(altered->caches, path);
}

/* A first import dates its package's folder, in which every later one looks for what is not there.
 */
static bool has_new_bytecode(const struct altered *altered, const char *folder)
{
	char *path = path_join(folder, "__pycache__");
	bool is_new = link_state(path).born >= altered->dated;

	free(path);
	return is_new && strstr(folder, "/site-packages");
}

/*
 * Without a list, any change of a folder may hide a loss. Other programs are at work outside the
 * checkout and the caches, so there it has to be the latest, and to have made nothing.
 */
static bool lost_by_its_date(const struct altered *altered, const char *path,
			     struct file_state folder)
{
	if (!S_ISDIR(folder.mode) || folder.mode & S_ISVTX || folder.born >= altered->dated ||
	    folder.modified < altered->dated || path_set_has(altered->ignored, path))
		return false;
	return (folder.born && is_local(altered, path) && !has_new_bytecode(altered, path)) ||
	       (folder.modified <= altered->ended && !folder_has_entry_from(path, folder.modified));
}

/* Without a list, git still knows of the files that it tracks. */
static const char *lost_to_git(struct altered *altered, const char *path)
{
	struct checkout checkout = {0};
	struct buf listing = {0};
	struct span rest, name;

	if (!path_below(path, altered->root))
		return NULL;
	if (!altered->asked_git && checkout_find(&checkout, altered->root))
		CHECKOUT_GIT(&checkout, &listing, "ls-files", "-z", "--deleted");
	altered->asked_git = true;
	for (rest = buf_span(&listing); span_split(&rest, '\0', &name);)
		strvec_push_owned(&altered->deleted, path_join(altered->root, name.data));
	buf_release(&listing);
	checkout_release(&checkout);
	VEC_EACH (file, &altered->deleted)
		if (path_below(*file, path) && !is_exempt(altered, *file))
			return *file;
	return NULL;
}

static void see_missing(struct altered *altered, const char *path, bool is_search)
{
	char *at = xstrdup(path), *parent = path_parent(at);
	const struct inventory_folder *was;
	struct file_state now;

	for (;;) {
		was = as_it_was(altered, parent);
		now = file_state_at(AT_FDCWD, parent);
		if (was || now.mode || string_equals(parent, at))
			break;
		string_replace(&at, parent);
		parent = path_parent(at);
	}
	if (was ? (!now.mode || now.changed >= altered->began) &&
			    inventory_entry(was, path_name(at))
		: now.changed >= altered->began && now.born < altered->began &&
			    lost_to_git(altered, at))
		note(altered, at, NULL);
	else if (!was && !is_search && lost_by_its_date(altered, parent, now))
		note(altered, parent, NULL);
	free(parent);
	free(at);
}

static const struct inventory_entry *entry_before(const struct altered *altered, const char *path)
{
	char *parent = path_parent(path);
	const struct inventory_folder *folder = inventory_folder(altered->before, parent);
	const struct inventory_entry *was =
		folder ? inventory_entry(folder, path_name(path)) : NULL;

	free(parent);
	return was && was->mode ? was : NULL;
}

/* What is new, or is read after it was written, is left to leftovers.c. */
static bool is_altered(const struct altered *altered, const char *path)
{
	struct file_state now = link_state(path);
	const struct inventory_folder *folder;
	const struct inventory_entry *was;
	char *parent;

	if (now.changed < altered->began || now.born >= altered->began || is_exempt(altered, path))
		return false;
	/* Nothing has written it since the failure. */
	if (S_ISREG(now.mode) && now.modified >= altered->began && now.changed <= altered->ended)
		return true;
	parent = path_parent(path);
	folder = now.born < altered->before->taken ? as_it_was(altered, parent) : NULL;
	was = folder ? inventory_entry(folder, path_name(path)) : NULL;
	free(parent);
	if (was && was->mode)
		return was->mode != now.mode || was->born != now.born;
	return now.born && ((folder && !was) || now.modified < altered->began);
}

/* Its size and its date are the run's doing, even if the rerun goes on to write it afresh. */
static bool asks_of_rewritten(const struct altered *altered, const struct access *access)
{
	const struct file_state *file = &access->file;
	const struct inventory_entry *was;

	if (access->kind != ACCESS_ASKED || !S_ISREG(file->mode) || !file->born ||
	    file->born >= altered->began || file->changed < altered->began ||
	    strmap_get(&altered->checked, access->path) >= 0)
		return false;
	/* A copy may have brought an old date along. */
	was = entry_before(altered, access->path);
	return file->modified >= altered->began || !was || was->size != file->size;
}

/* The folders on the way to it count too. */
static void see_present(struct altered *altered, const char *path)
{
	char *at = xstrdup(path);

	while (strmap_get(&altered->checked, at) < 0) {
		remember(altered, &altered->checked, at);
		if (is_altered(altered, at))
			note(altered, at, NULL);
		string_replace(&at, path_parent(at));
		if (!is_local(altered, at))
			break;
	}
	free(at);
}

static char *first_not_in(const struct altered *altered, const char *folder,
			  const struct strvec *names, const struct strvec *others, bool modules,
			  int64_t born_before)
{
	struct strmap known = {0};
	char *path = NULL;

	VEC_EACH (other, others)
		strmap_set(&known, *other, 0);
	VEC_EACH (name, names) {
		if (path || strmap_get(&known, *name) >= 0 ||
		    (modules && !string_ends(*name, ".py") && !string_ends(*name, ".so")))
			continue;
		path = path_join(folder, *name);
		if (is_exempt(altered, path) ||
		    (born_before &&
		     (!link_state(path).born || link_state(path).born >= born_before)))
			string_replace(&path, NULL);
	}
	strmap_release(&known);
	return path;
}

static void see_listing(struct altered *altered, const char *path, bool modules)
{
	const struct inventory_folder *was = as_it_was(altered, path);
	struct file_state now = file_state_at(AT_FDCWD, path);
	struct strvec old_names = {0}, names = {0};
	struct span rest, name;
	char *found;

	if (!was && !modules && now.changed >= altered->began && now.born < altered->began &&
	    (lost_to_git(altered, path) || lost_by_its_date(altered, path, now)))
		note(altered, path, path);
	if (!was || now.changed < altered->began)
		return;
	for (rest = buf_span(&was->names); span_split(&rest, '\0', &name);)
		strvec_push_owned(&old_names, span_dup(name));
	dir_list(path, &names);
	found = first_not_in(altered, path, &old_names, &names, modules, 0);
	if (!found)
		found = first_not_in(altered, path, &names, &old_names, modules,
				     altered->before->taken);
	if (found)
		note(altered, found, path);
	free(found);
	strvec_release(&names);
	strvec_release(&old_names);
}

/* To remove a folder with all that it holds is to list it once, whatever that is. */
static void see_own_removal(struct altered *altered, const char *path)
{
	for (size_t at = altered->found.len; at-- > 0;) {
		struct altered_path *each = &altered->found.items[at];

		if (string_equals(each->listed, path)) {
			free(each->path);
			free(each->listed);
			memmove(each, each + 1, (--altered->found.len - at) * sizeof(*each));
			break;
		}
	}
	altered_exempt(altered, path);
}

void altered_see(struct altered *altered, const struct access *access, enum interest interest)
{
	const char *path = access->path;
	enum access_kind kind = access->kind;

	if (*path != '/' || is_exempt(altered, path))
		return;
	if (kind == ACCESS_REMOVED) {
		see_own_removal(altered, path);
	} else if (kind == ACCESS_MISSED || (kind == ACCESS_ASKED && !access->file.mode)) {
		see_missing(altered, path, interest == INTEREST_SEARCH);
	} else if (interest != INTEREST_SEARCH) {
		if (asks_of_rewritten(altered, access))
			note(altered, path, NULL);
		see_present(altered, path);
		if (kind == ACCESS_READ && S_ISDIR(access->file.mode) && is_local(altered, path))
			see_listing(altered, path, interest == INTEREST_MODULES);
	}
	if (kind == ACCESS_MADE && !access->file.mode)
		altered_exempt(altered, path);
}

void altered_release(struct altered *altered)
{
	VEC_EACH (each, &altered->found) {
		free(each->path);
		free(each->listed);
	}
	VEC_RELEASE(&altered->found);
	strmap_release(&altered->redone);
	strmap_release(&altered->checked);
	strvec_release(&altered->kept);
	strvec_release(&altered->deleted);
}
