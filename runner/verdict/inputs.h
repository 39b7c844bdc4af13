/* Whether a run in another tree was that tree's own. Only a clean one can excuse a failure. */
#pragma once

#include "model/attempt.h"

enum standing {
	STANDING_CLEAN,
	STANDING_UNOBSERVED,
	STANDING_TAINTED,
};

enum standing input_standing(unsigned facts);
/* Gives the worst, and in *worst (optional) the input behind it, or NULL. `inputs` may be NULL. */
enum standing inputs_judge(const struct inputs *inputs, const struct used_input **worst);
/* Appends why they are not clean and how to mend that, to follow "trunk's run proves nothing: ". */
void inputs_explain(const struct inputs *inputs, struct buf *out);

/* The attempt's ending, or ENDING_UNUSABLE if it is another tree's, not clean and no pass. */
enum ending attempt_evidence(const struct attempt *attempt);
