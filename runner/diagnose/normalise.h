/* Reducing a line to what stays the same from run to run and from checkout to checkout. */
#pragma once

#include "base/buf.h"

enum numbers {
	NUMBERS_DROPPED,
	NUMBERS_SMALL_KEPT, /* for text of unknown form, where 2 may well be the name of a check */
	NUMBERS_KEPT,       /* for source text */
};

enum {
	SEEN_NAN = 1 << 0,
	SEEN_INFINITY = 1 << 1
};

/*
 * Appends `text` with # for each run of numbers, addresses and random names, paths relative to
 * `root` (which may be NULL), and <tmp> for a temporary path. Gives the SEEN_ flags.
 */
unsigned text_normalise(struct buf *out, struct span text, const char *root, enum numbers numbers);
/* Appends `text` with paths below `root` (which may be NULL) starting at ".", and no other change.
 */
void text_relative(struct buf *out, struct span text, const char *root);
/* pytest lists the differing items of two dicts in the order of their hashes. This sorts them. */
void text_sort_items(struct buf *text);
/* Makes abbreviations of that commit, which may be NULL, the same for every commit. */
void text_mask_commit(struct buf *text, const char *commit);
