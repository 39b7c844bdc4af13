/* Choosing the failures that one process reruns together. */
#pragma once

#include "verdict/triage_state.h"

/* Whether the step's attempts may share their process. */
bool step_may_share(const struct triage *triage, const struct failure *failure,
		    const struct step *step);
/*
 * The positions of all the failures that want what `step` does, in the order in which to run them,
 * and whether any needs a cold start. Empty when sharing would save too little.
 */
struct intvec party_gather(const struct triage *triage, const struct failure *failure,
			   const struct assessment *assessment, const struct step *step,
			   bool *cold);
