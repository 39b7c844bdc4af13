/* Telling a parent's report of its child's exit status from an error with a reason. */
#pragma once

#include "diagnose/finding.h"

/* Whether all that the finding says is that a child process failed. */
bool finding_is_bare_status(const struct finding *finding, const struct log_context *context);
