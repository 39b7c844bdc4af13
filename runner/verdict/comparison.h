/* The rules that hold a failure against trunk. docs/verdicts.md says them in words. */
#pragma once

#include "verdict/assessment.h"

/* Sets the assessment's verdict and reason, and adds the steps that could still change them. */
void compare_with_trunk(struct assessment *assessment);
