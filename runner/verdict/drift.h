/* Why trunk may fail today although it passed when it was recorded. */
#pragma once

#include "verdict/reruns.h"

/* Whether the driver or a package has another version than when the baseline was recorded. */
bool drift_is_known(const struct reruns *reruns);
/* Appends a remark if history has only passes of the test, and a clean run of trunk has failed. */
void drift_describe(const struct reruns *reruns, struct buf *out);
