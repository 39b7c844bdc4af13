/* How many workers help, and how much to give each, from what the run has shown so far. No I/O. */
#pragma once

#include "base/alloc.h"

/*
 * A worker's slow opening tests wake the GPU and load libraries. They tell what another worker
 * would cost, and the later ones how much work is left. Zeroed knows nothing.
 */
struct pace {
	double startup;    /* the least time from a launch to its first test */
	double first_test; /* the least time of a worker's first test */
	double warm_up;    /* the most that a worker's opening tests have taken */
	size_t samples;    /* of later tests */
	double seconds;
	double longest;
	int gpu_memory_mib; /* the most that a worker has held */
};

/* How the workers that run the suite stand just now. */
struct crew {
	int busy;       /* that have tests left to run, or will ask for one */
	int starting;   /* of those, the ones that have yet to ask */
	double warming; /* the longest that one has been warming up */
	double running; /* the longest that a later test has been going */
};

void pace_note_startup(struct pace *pace, double seconds);
/* `age`: from the start of the worker's first test to the start of this one. */
void pace_note_test(struct pace *pace, double seconds, double age);
/* The same, for a test that is still going. */
void crew_note_test(struct crew *crew, double seconds, double age);
/* The time to expect of an unknown test. */
double pace_typical(const struct pace *pace, struct crew crew);

struct pace_limits {
	int cpus;
	int gpus;
	int gpu_free_mib; /* over all of them, now */
	int workers;      /* that are running, reruns included */
};

/* For -j auto: the number of workers that will finish `work` seconds of tests soonest. */
int pace_workers(const struct pace *pace, double work, struct crew crew, struct pace_limits limits);
/* The seconds of tests to put in the next process of a framework that takes batches. */
double pace_batch_seconds(const struct pace *pace, double work, int workers, int idle);
