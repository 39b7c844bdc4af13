/* An assessment's evidence and clues, in plain words. */
#pragma once

#include "verdict/assessment.h"

/* The caller frees it. */
char *describe_evidence(const struct assessment *assessment);
/* `assessment` must have had its ladder climbed, so that what the budget left out can be said. */
void describe_clues(const struct assessment *assessment, struct strvec *clues);
