/*
 * Slurm stops a task by sending SIGTERM to each of its processes, often to a test before it reaches
 * us, so that an innocent test seems to fail. But it first sends all of them SIGCONT. What the
 * journal has gained since then is not to be believed.
 */
#pragma once

#include "base/error.h"

/* Starts noting how long the journal in `folder` is at each SIGCONT. */
void cutoff_watch(const char *folder);
/* Once the journal is closed: if SIGTERM has come, or soon does, cuts it back to that length. */
int cutoff_apply(struct error *err);
