/* Filling the free worker slots: first attempts, then whatever else is waiting. */
#pragma once

#include "session/worker.h"

/* False when nothing runs, waits or could be started any more. */
bool dispatch(struct session *session);
/* Gives a fed worker its next test from the queue, if there is one for it. */
void dispatch_feed(struct worker *worker);
/* Answers a job that cannot be run, and releases it. */
void dispatch_refuse(struct job job, enum ending ending, const char *reason);
