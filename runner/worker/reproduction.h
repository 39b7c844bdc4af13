/* Adds to an attempt which of its switches were read, and how to run it again by hand. */
#pragma once

#include "worker/worker.h"

/* For news that carries an attempt. Only those on the change gain anything. */
void reproduction_describe(const struct worker *worker, struct news *news);
/* For a failure outside any worker. `folder` has its process's record of reads, or is NULL. */
void reproduction_describe_entry(const struct target *target, const char *folder,
				 struct news *entry);
