/* What trunk shows of a failure: its live runs and its history, held against the causes here. */
#pragma once

#include "model/likeness.h"
#include "verdict/diagnosis.h"
#include "verdict/wandering.h"

struct trunk_runs {
	struct trial trial;     /* the live runs, counting failures of any cause */
	struct tally ancestors; /* their recorded runs, where those count; likewise */
	/* In these, only failures that account for one here count. */
	struct tally live, recorded;
	struct tally base; /* those two together: the merge base itself */
	struct tally all;  /* and its ancestors, where the failure here is intermittent */
	int passes;        /* on the merge base */
	bool absent, skipped;
	bool spoiled;      /* its first live runs passed, and none that began after one had ended */
	bool replayed;     /* the worker's order has been run on trunk */
	bool flaky_before; /* ancestors of the merge base failed this way now and then */
	bool mended;       /* and that has stopped, so their rate does not count */
	bool may_be_mended; /* their rate counts, unless runs of the merge base speak against it */
	enum wandering wandering; /* once it is shown, any crash accounts for any other */

	const struct cause *unmatched; /* a failure here that trunk does not show */
	bool unmatched_grave;          /* a memory fault or the like, or a grossly wrong result */
	const struct cause *alike;     /* what on trunk accounts for a failure here */
	const struct cause *other;     /* how trunk fails instead */
	struct contrast contrast;      /* between `unmatched` and `other` */
	bool differs;                  /* some failure here is shown to be none of trunk's */
	bool unproved;   /* some may be trunk's, but there are too few runs to show it */
	bool indistinct; /* both sides fail, with too little said to match them */
};

void trunk_runs_read(struct trunk_runs *trunk_runs, const struct diagnosis *diagnosis);
