/* What helps to find a failure's bug, in plain words. No verdict rests on it. */
#pragma once

#include "verdict/assessment.h"

/* `assessment` must have had its ladder climbed, so that what the budget left out can be said. */
void describe_clues(const struct assessment *assessment, struct strvec *clues);
