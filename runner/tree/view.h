/*
 * A tree's view of a download cache: folders of its own, with links to the files that are proven
 * downloads. It fetches or computes the others itself, and what it writes there stays its own.
 */
#pragma once

#include "tree/age.h"
#include "tree/places.h"

struct viewer {
	const struct places *places;
	const struct age *age;
	const char *scratch; /* the run's private folder */
	struct buf *made;    /* gets each path that was made, parents first, with a NUL */
};

/* `cache` may also be a folder just above one, such as $HF_HOME. */
void view_make(const struct viewer *viewer, const char *cache, const char *view);
/* Removes the links, and the files and folders that have stayed empty, of such a list. */
void view_remove(struct span made, const char *slot);
