/*
 * The search for a smallest set of hunks that causes a failure. No I/O, and no state: each call
 * plays the search again from the trials so far. A set has a byte for each hunk, 1 if it is
 * applied.
 */
#pragma once

#include "model/diff.h"

struct hunk_trial {
	unsigned char *applied;
	enum trial_result result;
};

struct hunk_search {
	struct intvec suspicion; /* of each hunk; the highest are tried first */
	struct intvec reserve;   /* hunks that stay in, unless no choice of the others passes */
	bool base_passes;        /* the test is known to pass with none of them */
	bool base_is_trunk;      /* otherwise the test itself is edited, and may need some */
	VEC(struct hunk_trial) trials; /* those that it asked for, in order */
};

enum search_state {
	SEARCH_WANTS_TRIAL, /* of `set` */
	SEARCH_FOUND,       /* `set` holds the guilty hunks */
	SEARCH_NOT_FOUND,
};

enum search_state hunk_search_next(const struct hunk_search *search, unsigned char *set);
void hunk_search_add(struct hunk_search *search, const unsigned char *applied,
		     enum trial_result result);
/* The trials that it takes when all goes well. */
int hunk_search_least_trials(size_t hunks);
void hunk_search_release(struct hunk_search *search);
