/* What makes two failures the same one; docs/logs.md gives the rules. */
#pragma once

#include "diagnose/finding.h"

/* Fills in the finding's mark, and says whether it is too vague to match with another. */
void finding_sign(struct finding *finding, const struct log_context *context);
