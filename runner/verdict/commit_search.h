/*
 * Finding the commit from which a test fails more often, by runs that may go either way. It keeps a
 * probability for each commit and for "no culprit". No I/O.
 */
#pragma once

#include "model/judgement.h"

/* The first and the last run with some result, counted from 1 since this search was started. */
struct turns {
	int first, last;
};

struct searched_commit {
	struct tally recorded, live;
	struct turns passed, failed;
	bool untestable;
	bool lacks_test;
};

/* Oldest first. The caller fills in the commits. */
struct commit_search {
	struct searched_commit *commits;
	int count;
	int turns;
};

/* Positions are -1 for none. */
struct search_state {
	int next;          /* the commit to run; none once there is an answer, or can be none */
	int good, bad;     /* the likeliest culprit is after `good`, and no later than `bad` */
	double confidence; /* in that, or with none, in there being no culprit */
	bool certain;
};

void commit_search_add(struct commit_search *search, int commit, bool failed);
/* The commit has no such test. Unless an older one is known to, nor are those taken to. */
void commit_search_note_absence(struct commit_search *search, int commit);
/* `built` is the commit that would cost no build. */
struct search_state commit_search_weigh(const struct commit_search *search, int built);
