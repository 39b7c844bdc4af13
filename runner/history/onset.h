/* Where in a timeline a test started to fail. No I/O. */
#pragma once

#include "history/timeline.h"

/* Positions are those of the timeline; -1 for none. */
struct onset {
	int bad;   /* the first commit of the latest spell of failures */
	int good;  /* the last before it that can be trusted to pass */
	int fixed; /* the commit from which a steady failure passes again */
	bool steady;
	int failures, attempts; /* from `bad` to the end of the spell */
	int repeats;            /* passes that it takes to call a commit good */
	int cause;
};

struct onset onset_find(const struct showing *showings, size_t count);
