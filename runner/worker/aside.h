/* Files that are moved out of a rerun's sight, and put back after it. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* Zeroed holds nothing. */
struct aside {
	struct strvec paths, places; /* where each was, and is */
};

/* Into `folder`, which may be NULL; from another file system, to a hidden name where it is. */
int aside_move(struct aside *aside, const char *path, const char *folder, struct error *err);
/* Replaces whatever has been made at their paths since, and leaves it empty. */
void aside_put_back(struct aside *aside);
