/* Which diagnostic runs a failure gets. docs/diagnosis.md says it in words. */
#pragma once

#include "verdict/assessment.h"

/* Adds the next rungs to the assessment's steps. */
void ladder_climb(struct assessment *assessment);
/* The run under all the diagnostic switches, or NULL. */
const struct attempt *ladder_first_rung(const struct diagnosis *diagnosis);
/* The one class of switches that was shown to do what all of them did in `rung`, or 0. */
unsigned ladder_deciding_class(const struct diagnosis *diagnosis, const struct attempt *rung);
/* Whether a search of the diff and a trace promise more than the sanitizers. */
bool ladder_tools_yield(const struct assessment *assessment);
