/* What the parts of the triage share. */
#pragma once

#include "verdict/groups.h"

enum {
	RESTING = URGENCIES
};

/* A failure that is being followed up. */
struct failure {
	int test;
	int group;
	size_t position; /* in its group */
	int requests, spoiled;
	struct rerun_cost cost;
};

/* What the members outside a large group's sample are to do. */
enum following {
	FOLLOW_NOTHING, /* the sample is not yet judged, or it blocks and so speaks for them */
	FOLLOW_BROKEN,  /* show the same failure on trunk */
	FOLLOW_ALONE,   /* each needs the whole comparison */
};

struct group {
	struct intvec members; /* positions among the failures */
	bool assured;
	enum following following;
};

/* A request that is not yet answered. */
struct sent_request {
	size_t failure;
	bool together;
	struct request request; /* without its predecessors and companions */
};

struct triage {
	const struct run *run;
	struct resources resources;
	bool stale; /* every failure must be looked at again */
	VEC(struct failure) failures;
	VEC(unsigned char) urgencies; /* by failure: none of its steps is more urgent */
	size_t filed[RESTING + 1];    /* how many failures have each */
	struct numbering numbering;
	VEC(struct group) groups;
	int assured_groups;
	VEC(struct sent_request) requests;
	size_t together; /* of those, the ones that share a process */
	struct omissions omissions;
};

/* Whether it is compared in full, as opposed to following its group's sample. */
bool failure_is_sampled(const struct triage *triage, const struct failure *failure);
/* False, with nothing to release, when no attempt is to be made for it just now. */
bool failure_assess(const struct triage *triage, const struct failure *failure,
		    struct assessment *assessment);
/* About how long one attempt takes, in a process of its own. */
double failure_seconds(const struct triage *triage, const struct failure *failure);
