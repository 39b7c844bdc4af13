/* How many workers help, and how much to give each, from what the run has shown so far. No I/O. */
#pragma once

#include "base/alloc.h"

/* Zeroed knows nothing. */
struct pace {
	double startup;    /* the least time from a launch to its first test; 0 when unknown */
	double first_test; /* the least time of a worker's first test, which also wakes the GPU */
	size_t samples;    /* of later tests */
	double seconds;
	double longest;
	int gpu_memory_mib; /* the most that a worker has held */
};

void pace_note_startup(struct pace *pace, double seconds);
void pace_note_test(struct pace *pace, double seconds, bool first_of_worker);
/* The time to expect of an unknown test. `running`: how long the slowest has been going. */
double pace_typical(const struct pace *pace, double running);

struct capacity {
	int cpus;
	int gpus;
	int gpu_free_mib; /* over all of them, now */
	int workers;      /* that are running */
};

/* For -j auto: the number of workers that will finish `work` seconds of tests soonest. */
int pace_workers(const struct pace *pace, double work, struct capacity capacity);
/* The seconds of tests to put in the next process of a framework that takes batches. */
double pace_batch_seconds(const struct pace *pace, double work, int workers, int idle);
