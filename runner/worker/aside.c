#include "worker/aside.h"

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool move_into(struct aside *aside, const char *path, const char *folder)
{
	char *place = xasprintf("%s/.culprit-aside-%d-%zu", folder, getpid(), aside->paths.len);
	bool moved = rename(path, place) == 0;

	if (moved) {
		strvec_push(&aside->paths, path);
		strvec_push(&aside->places, place);
	}
	free(place);
	return moved;
}

int aside_move(struct aside *aside, const char *path, const char *folder, struct error *err)
{
	char *parent = path_parent(path);
	int rc = 0;

	if (!(folder && move_into(aside, path, folder)) && !move_into(aside, path, parent) &&
	    errno != ENOENT)
		rc = error_set(err, ERR_USAGE, "cannot move %s aside: %s", path, strerror(errno));
	free(parent);
	return rc;
}

void aside_put_back(struct aside *aside)
{
	for (size_t at = aside->paths.len; at-- > 0;) {
		const char *path = aside->paths.items[at], *place = aside->places.items[at];

		if (rename(place, path) != 0 && errno != ENOENT) {
			tree_remove(path);
			rename(place, path);
		}
	}
	strvec_release(&aside->paths);
	strvec_release(&aside->places);
}
