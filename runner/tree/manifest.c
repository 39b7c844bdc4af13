#include "tree/manifest.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "tree/home.h"
#include "tree/slot.h"

#include <inttypes.h>
#include <sys/stat.h>

/* Entries end in NUL. One is "STATE PATH" for a file of the slot, and "=SIZE PATH" for a
 * foundation. */
#define MANIFEST "manifest"
#define LIMIT ((size_t)1 << 30)

struct walk {
	const char *slot;
	struct strvec skipped; /* a set of paths in the slot */
	struct buf text;
	struct strmap entries;   /* where in the text each starts, by path; empty while writing */
	struct strmap furnished; /* a set of paths in the slot; only while writing */
	size_t found;
	bool altered;
};

static char *state_of(const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return xasprintf("%o", status->st_mode);
	/* Links to what is shared are made afresh for each run. */
	if (S_ISLNK(status->st_mode))
		return xasprintf("%o,%jd", status->st_mode, (intmax_t)status->st_size);
	return xasprintf("%o,%jd,%jd.%ld", status->st_mode, (intmax_t)status->st_size,
			 (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

/* Bytecode is made again when it is missing, and the home's links to the user's for each run. */
static bool is_dispensable(const struct walk *walk, const char *relative, const struct stat *status)
{
	return string_equals(path_name(relative), "__pycache__") ||
	       string_ends(relative, "/Testing/Temporary") ||
	       (S_ISLNK(status->st_mode) && strmap_get(&walk->furnished, relative) >= 0);
}

/* Whether to look inside. */
static bool check(struct walk *walk, const char *path, const char *relative,
		  const struct stat *status)
{
	int at = strmap_get(&walk->entries, relative);
	char *state = state_of(status);

	if (at < 0) {
		tree_remove(path);
	} else {
		const char *rest = string_after(walk->text.data + at, state);

		walk->found++;
		walk->altered |= !rest || *rest != ' ';
	}
	free(state);
	return at >= 0;
}

static bool note(struct walk *walk, const char *relative, const struct stat *status)
{
	char *state;

	if (is_dispensable(walk, relative, status))
		return false;
	state = state_of(status);
	buf_printf(&walk->text, "%s %s%c", state, relative, '\0');
	free(state);
	return true;
}

static void visit(struct walk *walk, const char *folder)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *path = path_join(folder, *name);
		const char *relative = path_below(path, walk->slot);
		struct stat status;

		if (!path_set_has(&walk->skipped, relative) && lstat(path, &status) == 0 &&
		    (walk->entries.len ? check(walk, path, relative, &status)
				       : note(walk, relative, &status)) &&
		    S_ISDIR(status.st_mode))
			visit(walk, path);
		free(path);
	}
	strvec_release(&names);
}

static struct walk walk_start(const char *slot)
{
	struct walk walk = {slot};

	/* git refreshes its index when it is only asked a question. */
	strvec_push_each(&walk.skipped, MANIFEST, "built", SLOT_HOOKS, "*/.git/index");
	return walk;
}

static void walk_release(struct walk *walk)
{
	strvec_release(&walk->skipped);
	strmap_release(&walk->entries);
	strmap_release(&walk->furnished);
	buf_release(&walk->text);
}

int manifest_write(const char *slot, const struct strvec *foundations, struct error *err)
{
	struct walk walk = walk_start(slot);
	char *path = path_join(slot, MANIFEST);
	struct buf furnishings = {0};
	struct span rest, made;
	int rc;

	home_list_furnishings(slot, &furnishings);
	for (rest = buf_span(&furnishings); span_split(&rest, '\0', &made);)
		if (path_below(made.data, slot))
			strmap_set(&walk.furnished, path_below(made.data, slot), 0);
	visit(&walk, slot);
	VEC_EACH (foundation, foundations)
		buf_printf(&walk.text, "=%s%c", *foundation, '\0');
	rc = file_write(path, buf_span(&walk.text), err);
	walk_release(&walk);
	buf_release(&furnishings);
	free(path);
	return rc;
}

static bool still_stands(const char *foundation)
{
	char *path;
	intmax_t size = strtoimax(foundation, &path, 10);
	struct stat status;

	return stat(path + 1, &status) == 0 && (!size || status.st_size == size);
}

bool manifest_restore(const char *slot, bool keep_caches)
{
	struct walk walk = walk_start(slot);
	char *path = path_join(slot, MANIFEST);
	struct span rest, entry;
	bool whole;

	if (keep_caches)
		strvec_push_each(&walk.skipped, SLOT_HOME, SLOT_CACHES);
	file_read(path, LIMIT, &walk.text, NULL);
	for (rest = buf_span(&walk.text); span_split(&rest, '\0', &entry);) {
		const char *space = strchr(entry.data, ' ');

		if (!space || (*entry.data == '=' && !still_stands(entry.data + 1)))
			walk.altered = true;
		else if (*entry.data != '=' && !path_set_has(&walk.skipped, space + 1))
			strmap_set(&walk.entries, space + 1, (int)(entry.data - walk.text.data));
	}
	if (walk.entries.len && !walk.altered)
		visit(&walk, slot);
	whole = walk.found && walk.found == walk.entries.len && !walk.altered;
	walk_release(&walk);
	free(path);
	return whole;
}
