/* Plays a plan's orders in made-up time, with scripted tests and no processes. */
#pragma once

#include "schedule/plan.h"

struct fake;

/* What one execution of a test does. Zeroed passes. */
struct fate {
	enum cause_kind
		kind; /* other than none: it fails so, and a crash or fault ends its process */
	enum doubt doubt;
	bool breaks_gpu; /* the next check of its GPU fails */
	bool hangs;      /* until the limit that reruns have */
};

struct fake_task {
	struct order order;
	size_t next; /* of its tests */
	double due;
	bool running, wanting, over;
};

struct fake {
	struct fate (*script)(struct fake *fake, const struct order *order, int test);
	int variant; /* for the script */
	double test_seconds, build_seconds;
	double mishap; /* the chance, at each step, that a process dies or a step fails */
	uint64_t random;
	int cpus;

	struct run *run;
	struct plan_options options;
	struct config config;
	struct suite_config suite_config;
	struct framework framework;
	struct suite_spec spec;
	struct listed_suite listed;
	struct devices devices;
	unsigned broken_gpus;

	struct plan *plan;
	VEC(struct fake_task) tasks;
	double now;
	int steps;
	int orders[ORDER_END_DAEMONS + 1]; /* how many there were of each type */
	int runs_during_build, most_at_once, listings_with_spare;
};

/* Tests are named t0, t1... `fed`: they are handed out one by one rather than in batches. */
void fake_init(struct fake *fake, int tests, int jobs, bool fed);
void fake_give_gpus(struct fake *fake, int count);
/* Starts a plan on the run as it stands. An earlier one is lost, as when the runner is killed. */
void fake_begin(struct fake *fake);
/* Plays at most `steps` more. True when the plan has finished; the run is then judged. */
bool fake_play(struct fake *fake, int steps);
void fake_play_all(struct fake *fake);
void fake_release(struct fake *fake);
bool fake_chance(struct fake *fake, double probability);
