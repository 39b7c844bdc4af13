#include "worker/aside.h"

#include "base/files.h"
#include "base/watch/undo.h"
#include "tree/places.h"

#include <errno.h>
#include <unistd.h>

static bool move_into(struct aside *aside, const char *path, const char *folder)
{
	char *whole = path_resolved(folder);
	char *place = xasprintf("%s/.culprit-aside-%d-%zu", whole, getpid(), aside->paths.len);
	bool moved = undo_move_away(aside->ledger, path, place);

	if (moved)
		strvec_push(&aside->paths, path);
	free(place);
	free(whole);
	return moved;
}

int aside_move(struct aside *aside, struct scratch *scratch, const char *path, const char *folder,
	       struct error *err)
{
	char *parent;
	int rc = 0;

	if (!aside->ledger) {
		aside->ledger = scratch_new_path(scratch);
		string_replace(&aside->ledger, path_join(aside->ledger, "aside" LEDGER_SUFFIX));
	}
	if (dir_create(aside->ledger, err))
		return -1;
	parent = path_parent(path);
	if (!(folder && move_into(aside, path, folder)) && !move_into(aside, path, parent) &&
	    errno != ENOENT)
		rc = error_set(err, ERR_USAGE, "cannot move %s aside: %s", path, strerror(errno));
	free(parent);
	return rc;
}

static void remove_replacements(const struct aside *aside, struct record_reader *rerun)
{
	struct access access;

	record_rewind(rerun);
	while (record_next(rerun, &access))
		if (access.kind == ACCESS_MADE && strvec_contains(&aside->paths, access.path))
			tree_remove(access.path);
}

void aside_put_back(struct aside *aside, struct record_reader *rerun)
{
	if (!aside->ledger)
		return;
	if (rerun)
		remove_replacements(aside, rerun);
	undo_apply(aside->ledger);
	string_replace(&aside->ledger, NULL);
	strvec_release(&aside->paths);
}
