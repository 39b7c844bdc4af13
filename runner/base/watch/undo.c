#include "base/watch/undo.h"

#include "base/files.h"
#include "base/strmap.h"
#include "base/watch/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* An entry is a link whose text is the kind and then the path. A saved file lies beside it. */
#define SAVED ".saved"
#define MARK ".mark"

static char *entry_for(const char *ledger, const char *path)
{
	return xasprintf("%s/%016" PRIx64, ledger, hash_bytes(HASH_START, span_of(path)));
}

static char *saved_for(const char *ledger, const char *path)
{
	char *saved = entry_for(ledger, path);

	string_replace(&saved, xasprintf("%s" SAVED, saved));
	return saved;
}

bool undo_note(const char *ledger, const char *path, enum undo_kind kind)
{
	char *entry = entry_for(ledger, path), *text = xasprintf("%c%s", kind, path);
	char *saved = saved_for(ledger, path);
	bool noted = symlink(text, entry) == 0;

	if (!noted) {
		noted = errno == EEXIST;
	} else if (kind == UNDO_RESTORE && !entry_copy(path, saved)) {
		unlink(saved);
		unlink(entry);
		noted = false;
	}
	free(saved);
	free(text);
	free(entry);
	return noted;
}

/* What is saved is a link to the place. */
bool undo_move_away(const char *ledger, const char *path, const char *place)
{
	char *saved = saved_for(ledger, path);
	bool moved;

	moved = undo_note(ledger, path, UNDO_MOVE_BACK) && symlink(place, saved) == 0 &&
		rename(path, place) == 0;
	if (!moved) {
		int reason = errno;

		unlink(saved);
		errno = reason;
	}
	free(saved);
	return moved;
}

static char kind_of(const char *ledger, const char *path)
{
	char *entry = entry_for(ledger, path), kind = 0;

	if (readlink(entry, &kind, 1) != 1)
		kind = 0;
	free(entry);
	return kind;
}

bool undo_is_new(const char *ledger, const char *path)
{
	char kind = kind_of(ledger, path), *folder = path_parent(path);
	bool is_new = kind && kind != UNDO_RESTORE;

	for (; !is_new && strlen(folder) > 1; string_replace(&folder, path_parent(folder)))
		is_new = kind_of(ledger, folder) == UNDO_REMOVE_TREE;
	free(folder);
	return is_new;
}

static char *mark_for(const char *ledger, const char *path)
{
	char *mark = entry_for(ledger, path);

	string_replace(&mark, xasprintf("%s" MARK, mark));
	return mark;
}

bool undo_mark(const char *ledger, const char *path)
{
	char *mark = mark_for(ledger, path);
	bool first = mkdir(mark, 0700) == 0;

	free(mark);
	return first;
}

bool undo_is_marked(const char *ledger, const char *path)
{
	char *mark = mark_for(ledger, path);
	bool marked = dir_exists(mark);

	free(mark);
	return marked;
}

/* Sorted by kind and then by path, so that a folder comes before what it holds. */
static void list_entries(const char *ledger, struct strvec *entries)
{
	struct strvec names = {0};

	dir_list(ledger, &names);
	VEC_EACH (name, &names) {
		char *entry = path_join(ledger, *name), text[PATH_MAX + 2] = "";
		struct stat status;

		if (!string_ends(*name, SAVED) && readlink(entry, text, sizeof(text) - 1) > 1 &&
		    *text != UNDO_LEAVE &&
		    (*text == UNDO_RESTORE || *text == UNDO_MOVE_BACK ||
		     lstat(text + 1, &status) == 0))
			strvec_push(entries, text);
		free(entry);
	}
	strvec_sort(entries);
	strvec_release(&names);
}

static void restore(const char *ledger, const char *path)
{
	char *saved = saved_for(ledger, path);
	struct stat status;

	if (lstat(saved, &status) != 0 || !S_ISDIR(status.st_mode))
		unlink(path);
	entry_copy(saved, path);
	free(saved);
}

static void move_back(const char *ledger, const char *path)
{
	char *saved = saved_for(ledger, path), *place = link_read(saved);
	char *beside = xasprintf("%s.culprit-%d", path, getpid());
	struct stat status;

	if (place)
		rename(place, lstat(path, &status) == 0 ? beside : path);
	free(beside);
	free(place);
	free(saved);
}

static bool is_empty_file(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

static bool changes_content(const struct strvec *entries)
{
	VEC_EACH (entry, entries)
		if (**entry != UNDO_REMOVE ||
		    !(dir_exists(*entry + 1) || is_empty_file(*entry + 1)))
			return true;
	return false;
}

void undo_apply(const char *ledger)
{
	struct strvec entries = {0};
	bool whole;

	list_entries(ledger, &entries);
	/* An empty file may be a lock that another holds by now. But it may also say that a cache
	 * entry is complete, and must then go with that entry. */
	whole = changes_content(&entries);
	for (size_t i = entries.len; i-- > 0;) {
		const char *path = entries.items[i] + 1;

		if (entries.items[i][0] == UNDO_REMOVE_TREE)
			tree_remove(path);
		else if (entries.items[i][0] == UNDO_REMOVE && (whole || !is_empty_file(path)))
			remove(path);
	}
	VEC_EACH (entry, &entries)
		if (**entry == UNDO_RESTORE)
			restore(ledger, *entry + 1);
		else if (**entry == UNDO_MOVE_BACK)
			move_back(ledger, *entry + 1);
	strvec_release(&entries);
	tree_remove(ledger);
}

bool undo_is_needed(const char *ledger)
{
	struct strvec entries = {0};
	bool needed;

	list_entries(ledger, &entries);
	needed = changes_content(&entries);
	strvec_release(&entries);
	return needed;
}
