#include "tree/slot.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "tree/places.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Holds the seconds that the build took. Its time is that of the last use. */
#define STAMP "built"
#define LEAST_PATIENCE_SECONDS 10.0

enum {
	KEPT_BUILDS = 3
};

static bool is_usable_cache(const char *path, const char *root)
{
	struct stat status;

	return !path_below(path, root) && dir_create(path, NULL) == 0 &&
	       lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       chmod(path, 0700) == 0;
}

char *slots_folder(const char *root, struct error *err)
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
		char *parent = path_resolved(parents.items[i]);

		folder = xasprintf("%s/" TRUNK_FOLDERS "%u", parent, (unsigned)geteuid());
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

/* False also when another run evicted the slot between our opening and locking it. */
static bool try_lock(int slot)
{
	struct stat status;

	return flock(slot, LOCK_EX | LOCK_NB) == 0 && fstat(slot, &status) == 0 &&
	       status.st_nlink > 0;
}

/* Negative while it is being built. */
static double build_seconds(const char *path)
{
	char *stamp = path_join(path, STAMP);
	struct buf text = {0};
	double seconds =
		file_read(stamp, 64, &text, NULL) == 0 ? strtod(buf_string(&text), NULL) : -1;

	buf_release(&text);
	free(stamp);
	return seconds;
}

/* Gives 1 with the lock, or 0 once waiting has cost as much as building again would. */
static int wait_for_lock(struct slot *slot, struct error *err)
{
	double waiting_since = clock_now();

	while (!interrupt_signal()) {
		double seconds = build_seconds(slot->path);

		if (dir_create(slot->path, err) != 0)
			return -1;
		errno = 0;
		slot->lock = open(slot->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (slot->lock >= 0 && try_lock(slot->lock))
			return 1;
		if (errno && errno != EWOULDBLOCK && errno != ENOENT)
			return error_errno(err, "cannot lock %s", slot->path);
		close(slot->lock);
		slot->lock = -1;
		if (seconds < 0)
			waiting_since = clock_now();
		else if (seconds == 0 ||
			 clock_now() > waiting_since + MAX(seconds, LEAST_PATIENCE_SECONDS))
			return 0;
		clock_sleep(0.1 + (double)(random_bits() % 100) / 1000);
	}
	return error_set(err, ERR_SYSTEM, "interrupted");
}

int slot_claim(struct slot *slot, const char *root, const char *name, struct error *err)
{
	char *cache = slots_folder(root, err);
	int claimed = cache ? 0 : -1;

	*slot = (struct slot){.lock = -1};
	for (int number = 1; claimed == 0; number++) {
		string_replace(&slot->path, xasprintf("%s/%s-%d", cache, name, number));
		claimed = wait_for_lock(slot, err);
	}
	free(cache);
	if (claimed < 0)
		slot_release(slot);
	else
		utimensat(slot->lock, STAMP, NULL, 0);
	return claimed < 0 ? -1 : 0;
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
		    try_lock(slot->lock) && (slot->used_at > 0 || build_seconds(slot->path) < 0)) {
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

bool slot_is_built(const struct slot *slot)
{
	return build_seconds(slot->path) >= 0;
}

void slot_empty(const struct slot *slot)
{
	char *cache = path_parent(slot->path);
	struct strvec names = {0};

	unlinkat(slot->lock, STAMP, 0);
	dir_list(slot->path, &names);
	VEC_EACH (name, &names) {
		string_replace(name, path_join(slot->path, *name));
		tree_remove(*name);
	}
	evict_slots(cache);
	strvec_release(&names);
	free(cache);
}

int slot_mark_built(const struct slot *slot, double seconds, struct error *err)
{
	char *stamp = path_join(slot->path, STAMP), *text = xasprintf("%f\n", seconds);
	int rc = file_write(stamp, span_of(text), err);

	free(text);
	free(stamp);
	return rc;
}

void slot_release(struct slot *slot)
{
	if (slot->lock >= 0)
		close(slot->lock);
	free(slot->path);
	*slot = (struct slot){.lock = -1};
}
