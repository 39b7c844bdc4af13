/* The evidence for a verdict, in plain words. */
#pragma once

#include "verdict/assessment.h"

/* The caller frees it. */
char *describe_evidence(const struct assessment *assessment);
/* The start of a cause's message, for SPAN_ARGS. */
struct span cause_quote(const struct cause *cause);
/* What the run is compared with. */
const char *trunk_in_words(const struct assessment *assessment);
/* The first failure that only the change has, behind a root that trunk shares; or nothing. */
struct span added_failure_quote(const struct assessment *assessment);
