/* The tests of one suite that still need their first attempt, and who gets which. No I/O. */
#pragma once

#include "base/alloc.h"

/* Tests may share a process only when all of this is equal. */
struct needs {
	int group;
	int slots;
	short gpus; /* 0: not declared, so it sees them all */
	bool whole_gpu;
};
bool needs_equal(struct needs a, struct needs b);

enum queue_state {
	QUEUE_ABSENT,
	QUEUE_PENDING,
	QUEUE_TAKEN,
	QUEUE_FINISHED
};

struct queue_item {
	struct needs needs;
	float seconds; /* expected; 0 when unknown */
	float urgency; /* above 0: starts before the others, the highest first */
	int gpu_memory_mib;
	enum queue_state state;
	bool follows; /* goes to the worker of the test before it */
};

/* Tests are known by their position in the listing. */
struct queue {
	struct queue_item *items;
	size_t count;
	struct intvec urgent;
	int *next_in_group;
	size_t first_pending; /* none before it */
	size_t pending, taken;
	size_t unknown;       /* pending tests with no expected time */
	double known_seconds; /* of the other pending tests */
};

/* Whether a test may start now, and in the process that is asking. */
struct admission {
	bool (*admits)(void *context, int test);
	void *context;
};

/* Takes over `items`, each of them absent or pending. */
void queue_init(struct queue *queue, struct queue_item *items, size_t count);
void queue_release(struct queue *queue);
void queue_set(struct queue *queue, int test, enum queue_state state);
/* The expected seconds of all that is pending, with `typical` for each unknown test. */
double queue_work(const struct queue *queue, double typical);

/* The pending test that a new process should start with, or -1. */
int queue_peek(struct queue *queue, struct admission admission);
/*
 * Takes `first` and the admitted tests that follow it with the same needs, until they fill
 * `seconds` or number `most`. It does not stop before a test that `follows`.
 */
void queue_take_batch(struct queue *queue, int first, double seconds, double typical, size_t most,
		      struct admission admission, struct intvec *batch);
/*
 * Takes one test for a worker that last took `previous` (-1: none), or gives -1. A worker keeps to
 * neighbouring tests, which share fixtures; when it runs into another's, it takes over the second
 * half of the longest stretch that is left.
 */
int queue_take_next(struct queue *queue, int previous, struct admission admission);
