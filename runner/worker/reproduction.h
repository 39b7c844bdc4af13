/* Adds to an attempt which of its switches were read, and how to run it again by hand. */
#pragma once

#include "worker/worker.h"

/* For news that carries an attempt. Only those on the change gain anything. */
void reproduction_describe(const struct worker *worker, struct news *news);
/* For a failed step of the whole suite, such as listing its tests. */
void reproduction_describe_step(const struct target *target, struct attempt *attempt);
