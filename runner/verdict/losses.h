/* Whether so many tests have vanished or now skip that the run blocks. No I/O. */
#pragma once

#include "model/run.h"

/* Adds a sentence for each job of the judged results that lost too many, and counts those tests. */
size_t losses_check(const struct results *results, struct strvec *reasons);
