/* The file that a watched call names, found as its caller would find it. */
#pragma once

#include "base/watch/record.h"

#include <limits.h>

struct place {
	char path[PATH_MAX];    /* with links resolved */
	struct file_state file; /* zeroed if it does not exist */
	bool has_folder;        /* so that it could be created */
	/* If it does not exist: as much of `path` as does. */
	size_t existing_len;
	struct file_state existing;
};

/*
 * `folder` is a descriptor of `thread`, or AT_FDCWD. False for what has no path, such as a pipe or
 * a deleted file.
 */
bool place_find(struct place *place, pid_t thread, int folder, const char *name, bool follow);
/* The name as an absolute path, with its own links left in it. May give NULL. */
char *place_full_name(pid_t thread, int folder, const char *name);
