/* A study's evidence and clues, in plain words. */
#pragma once

#include "verdict/study.h"

/* The caller frees it. */
char *describe_evidence(const struct study *study);
/* `study` must have had its ladder climbed, so that what the budget left out can be said. */
void describe_clues(const struct study *study, struct strvec *clues);
