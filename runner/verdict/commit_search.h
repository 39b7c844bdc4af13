/*
 * Finding the commit from which a test fails more often, by runs that may go either way. It keeps a
 * probability for each commit and for "no culprit". No I/O.
 */
#pragma once

#include "model/judgement.h"

struct searched_commit {
	struct tally recorded, live;
	bool untestable;
};

/* Oldest first. The caller fills in the commits, and adds each result to them. */
struct commit_search {
	struct searched_commit *commits;
	int count;
};

/* Positions are -1 for none. */
struct search_state {
	int next;          /* the commit to run; none once there is an answer, or can be none */
	int good, bad;     /* the likeliest culprit is after `good`, and no later than `bad` */
	double confidence; /* in that, or with none, in there being no culprit */
	bool certain;
};

/* `built` is the commit that would cost no build. */
struct search_state commit_search_weigh(const struct commit_search *search, int built);
