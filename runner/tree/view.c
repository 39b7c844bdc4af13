#include "tree/view.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/downloads.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
	/* Folders beyond that are linked whole. The watcher still judges what is read in them. */
	MOST_ENTRIES = 20000
};

/* Paths are relative to the cache. */
struct walk {
	struct viewer viewer;
	char *cache; /* with its links resolved */
	const char *view;
	struct strvec folders; /* in the order in which they are visited */
	size_t entries;
};

static void note_made(const struct walk *walk, const char *path)
{
	buf_append(walk->viewer.made, path, strlen(path) + 1);
}

/* Only for what it is to hold: an empty one would pass for a finished download. */
static void make_folder(const struct walk *walk, const char *folder)
{
	char *parent;

	if (file_exists(folder))
		return;
	parent = path_parent(folder);
	make_folder(walk, parent);
	if (mkdir(folder, 0777) == 0)
		note_made(walk, folder);
	free(parent);
}

/* With no `target` it is an empty file, since a lock is not taken through a link. */
static void add(const struct walk *walk, const char *name, const char *target)
{
	char *path = path_join(walk->view, name), *folder = path_parent(path);

	make_folder(walk, folder);
	if ((target ? symlink(target, path)
		    : close(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) == 0)
		note_made(walk, path);
	free(folder);
	free(path);
}

static bool is_shown(const struct walk *walk, const char *path, const struct file_state *file)
{
	const struct viewer *viewer = &walk->viewer;

	return path_set_has(&viewer->places->downloads, path) &&
	       download_is_proven(viewer->places, viewer->age, viewer->scratch, path, file);
}

/* One that stays inside the cache leads to the view's own entry. */
static void add_link(const struct walk *walk, const char *name, const char *path, const char *text)
{
	char *target = path_resolved(path);
	struct file_state file = file_state_at(AT_FDCWD, target);
	const char *inside = path_below(target, walk->cache);

	if (!inside) {
		add(walk, name, path);
	} else if (S_ISDIR(file.mode) || (file.mode && is_shown(walk, target, &file))) {
		char *own = path_join(walk->view, inside);

		add(walk, name, *text == '/' ? own : text);
		free(own);
	}
	free(target);
}

static void visit_entry(struct walk *walk, const char *name, bool in_cache)
{
	const struct places *places = walk->viewer.places;
	char *path = path_join(walk->cache, name), *text = link_read(path);
	struct file_state file = file_state_at(AT_FDCWD, path);

	if (path_set_has(&places->shared, path) || path_set_has(&places->settings, path)) {
		add(walk, name, path);
	} else if (!in_cache && !path_set_has(&places->downloads, path)) {
		if (!age_is_recent(walk->viewer.age, path, &file))
			add(walk, name, path);
	} else if (!in_cache && S_ISDIR(file.mode)) {
		char *own = path_join(walk->view, name);

		view_make(&walk->viewer, path, own);
		free(own);
	} else if (text) {
		add_link(walk, name, path, text);
	} else if (S_ISDIR(file.mode)) {
		strvec_push(&walk->folders, name);
	} else if (S_ISREG(file.mode) && is_shown(walk, path, &file)) {
		add(walk, name, file.size ? path : NULL);
	}
	free(text);
	free(path);
}

static void visit_folder(struct walk *walk, const char *folder)
{
	char *path = path_join(walk->cache, folder), *own = path_join(walk->view, folder);
	struct file_state state = file_state_at(AT_FDCWD, path);
	bool in_cache = path_set_has(&walk->viewer.places->downloads, path);
	struct strvec names = {0};

	if (walk->entries < MOST_ENTRIES)
		dir_list(path, &names);
	if (*folder && walk->entries + names.len >= MOST_ENTRIES) {
		add(walk, folder, path);
	} else {
		walk->entries += names.len;
		if (!age_is_recent(walk->viewer.age, path, &state))
			make_folder(walk, own);
		VEC_EACH (name, &names) {
			char *entry = path_join(*folder ? folder : NULL, *name);

			visit_entry(walk, entry, in_cache);
			free(entry);
		}
	}
	strvec_release(&names);
	free(own);
	free(path);
}

void view_make(const struct viewer *viewer, const char *cache, const char *view)
{
	struct walk walk = {*viewer, path_resolved(cache), view};

	if (dir_exists(cache)) {
		make_folder(&walk, walk.view);
		strvec_push(&walk.folders, "");
	}
	for (size_t at = 0; at < walk.folders.len; at++)
		visit_folder(&walk, walk.folders.items[at]);
	strvec_release(&walk.folders);
	free(walk.cache);
}

void view_remove(struct span made, const char *slot)
{
	while (made.len) {
		const char *end = memrchr(made.data, '\0', made.len - 1);
		const char *path = end ? end + 1 : made.data;
		struct stat status;

		if (path_below(path, slot) && lstat(path, &status) == 0 &&
		    (!S_ISREG(status.st_mode) || !status.st_size))
			remove(path);
		made.len = (size_t)(path - made.data);
	}
}
