/* Whether so many tests have vanished or now skip that the run blocks. No I/O. */
#pragma once

#include "model/run.h"

/*
 * Adds a reason for each job of the judged results that lost too many, and counts those tests. A
 * job that only an older record speaks against gets a doubt instead.
 */
size_t losses_check(const struct results *results, struct strvec *reasons, struct strvec *doubts);
