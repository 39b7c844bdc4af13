/* Turning the root of a log, and the other findings, into a cause. */
#pragma once

#include "diagnose/findings.h"

/* `root` is one of the findings, after root_complete. The caller owns the result. */
NEVER_NULL struct cause *conclude(struct finding *root, const struct findings *findings);
