/* What makes two failures the same one; docs/contributing/logs.md gives the rules. */
#pragma once

#include "diagnose/finding.h"

/* Fills in the finding's mark, and says whether it is too vague to match with another. */
void finding_sign(struct finding *finding, const struct log_context *context);
/* Whether its words and numbers are compared. Those of a fault or a crash are mostly chance. */
bool finding_is_known_by_message(const struct finding *finding);
/* The `site` of a signed finding's mark. */
NEVER_NULL char *finding_site(const struct finding *finding, const struct log_context *context);
