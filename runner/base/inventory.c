#include "base/inventory.h"

#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>

enum {
	MOST_MODES = 5000 /* a mode costs several times what a name does */
};

static void add_folder(struct inventory *inventory, char *path, int depth, dev_t device)
{
	if (strmap_get(&inventory->positions, path) >= 0) {
		free(path);
		return;
	}
	strmap_set(&inventory->positions, path, (int)inventory->folders.len);
	VEC_PUSH(&inventory->folders, (struct inventory_folder){path, depth, device});
}

void inventory_add(struct inventory *inventory, const char *path, int depth)
{
	if (!inventory->taken)
		inventory->taken = file_clock_now();
	add_folder(inventory, xstrdup(path), depth, 0);
}

static void add_entry(const struct inventory *inventory, struct inventory_folder *folder, int fd,
		      const struct dirent *entry)
{
	struct file_state state = {0};

	buf_append(&folder->names, entry->d_name, strlen(entry->d_name) + 1);
	if (inventory->names_only || inventory->count + folder->entries.len >= MOST_MODES)
		return;
	if (entry->d_type == DT_REG || entry->d_type == DT_DIR)
		state = file_state_at(fd, entry->d_name);
	VEC_PUSH(&folder->entries,
		 (struct inventory_entry){state.born, state.size,
					  state.changed < inventory->taken ? state.mode : 0});
}

/* False, with the folder left unread, if there is no room for its names. */
static bool read_names(struct inventory *inventory, struct inventory_folder *folder, DIR *dir,
		       struct strvec *below)
{
	size_t count = inventory->count;
	size_t most = inventory->widest ? MIN(inventory->most, count + inventory->widest)
					: inventory->most;
	const struct dirent *entry;

	while ((entry = readdir(dir))) {
		if (string_equals(entry->d_name, ".") || string_equals(entry->d_name, ".."))
			continue;
		if (++count > most || inventory->stopped) {
			buf_release(&folder->names);
			VEC_RELEASE(&folder->entries);
			strvec_release(below);
			if (count > inventory->most || inventory->stopped)
				return false;
			inventory->count = count;
			return true;
		}
		add_entry(inventory, folder, dirfd(dir), entry);
		if (folder->depth && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
		    !string_equals(entry->d_name, "site-packages"))
			strvec_push(below, entry->d_name);
	}
	inventory->count = count;
	folder->changed = file_state_at(dirfd(dir), "").changed;
	return true;
}

/* What is mounted below may be huge and slow, and is left out. */
static bool read_next(struct inventory *inventory)
{
	struct inventory_folder *folder = &inventory->folders.items[inventory->next];
	const char *path = folder->path;
	int depth = folder->depth - 1;
	struct strvec below = {0};
	struct stat status;
	bool fits = true;
	DIR *dir;

	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	    (!folder->device || folder->device == status.st_dev) && (dir = opendir(path))) {
		fits = read_names(inventory, folder, dir, &below);
		closedir(dir);
	}
	for (size_t i = 0; i < below.len; i++)
		add_folder(inventory, path_join(path, below.items[i]),
			   string_equals(below.items[i], ".git") ? 0 : depth, status.st_dev);
	strvec_release(&below);
	return fits;
}

static void *fill(void *context)
{
	struct inventory *inventory = context;

	while (inventory->next < inventory->folders.len && read_next(inventory))
		inventory->next++;
	return NULL;
}

void inventory_fill(struct inventory *inventory, size_t most)
{
	inventory->most = most;
	fill(inventory);
}

void inventory_fill_meanwhile(struct inventory *inventory, size_t most)
{
	sigset_t all, before;

	if (inventory->next == inventory->folders.len)
		return;
	inventory->most = most;
	/* Signals must wake the thread that waits for them. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	inventory->threaded = pthread_create(&inventory->thread, NULL, fill, inventory) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
#ifdef __SANITIZE_ADDRESS__
	/* Unlike libc's allocator, the sanitizer's stays locked in a fork that is made meanwhile.
	 */
	if (inventory->threaded)
		pthread_join(inventory->thread, NULL);
	inventory->threaded = false;
#endif
}

void inventory_stop(struct inventory *inventory)
{
	inventory->stopped = true;
	if (inventory->threaded)
		pthread_join(inventory->thread, NULL);
	inventory->threaded = false;
}

void inventory_release(struct inventory *inventory)
{
	inventory_stop(inventory);
	strmap_release(&inventory->positions);
	VEC_EACH (folder, &inventory->folders) {
		free(folder->path);
		buf_release(&folder->names);
		VEC_RELEASE(&folder->entries);
	}
	VEC_RELEASE(&inventory->folders);
}

const struct inventory_folder *inventory_folder(const struct inventory *inventory, const char *path)
{
	int at = strmap_get(&inventory->positions, path);

	return at >= 0 && inventory->folders.items[at].changed ? &inventory->folders.items[at]
							       : NULL;
}

const struct inventory_entry *inventory_entry(const struct inventory_folder *folder,
					      const char *name)
{
	static const struct inventory_entry only_named;
	struct span rest = buf_span(&folder->names), each;

	for (size_t at = 0; span_split(&rest, '\0', &each); at++)
		if (span_equals(each, name))
			return at < folder->entries.len ? &folder->entries.items[at] : &only_named;
	return NULL;
}
