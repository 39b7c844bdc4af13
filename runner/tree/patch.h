/* Giving a copy of trunk some of the change's hunks, in place of those that it had. */
#pragma once

#include "base/error.h"
#include "model/diff.h"

struct patch {
	const struct diff *diff;
	const struct intvec *applied; /* positions in it, ascending */
	const char *slot;             /* holds the copy, from one patch to the next */
	bool builds;
};

/* Writes only the files that differ, so that a build does no more than it must. */
int patch_apply(const struct patch *patch, const char *root, struct error *err);
