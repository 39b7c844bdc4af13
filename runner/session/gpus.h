/* The session's use of the GPUs: who is on which, and what happens when one goes bad. */
#pragma once

#include "schedule/placement.h"
#include "session/worker.h"

/* Takes in the monitor's news; retires bad GPUs, and lets held attempts go on. */
void gpus_tick(struct session *session);
/* Blocks until the devices are known, and journals the platform. */
void gpus_await(struct session *session);
enum placement gpus_place(struct session *session, struct needs needs, int memory_mib,
			  struct intvec *gpus);
/* Whether a running worker may take on a test that needs this much memory. */
bool gpus_have_room(const struct worker *worker, int memory_mib);
struct capacity gpus_capacity(const struct session *session);
/* Commits the attempt, once a health check has shown that its GPU is not to blame. */
void gpus_screen_attempt(struct worker *worker, struct attempt attempt);
/* For tests that no good GPU is left for. Takes over `tests`. */
void gpus_strand(struct session *session, struct intvec tests);
