/* What a shell or an interpreter knows of the programs that it has started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* In the command of a worker, a fork server or the like. */
#define POOL_HELPER "from multiprocessing."

enum {
	DEEPEST_FORK = 4,
	MOST_TRAITS = 1024,
};

/*
 * Which fork it came from, at each depth. Background jobs start in any order, but are forked in the
 * script's.
 */
struct place {
	uint32_t forks[DEEPEST_FORK];
};

struct child {
	struct child *earlier; /* in its bucket */
	uint64_t step;         /* the same in each round; 0 for an attempt that started nothing */
	const char *name, *words;
	struct place place;
	pid_t pid;
	int status;
	int64_t started, ended; /* in milliseconds; the second is 0 until then */
	bool is_output_kept, is_reported;
	bool leaves_reach;    /* it may run a script that we cannot follow */
	bool is_no_condition; /* by its shell's script, for anything that follows */
	uint32_t trait_count, trait_sum;
	uint32_t traits[];
};

struct traits {
	uint32_t count, hashes[MOST_TRAITS];
};

/* children.c: as a shell gives it. */
int child_status(int wait_status);
/* In no order, from NULL to NULL. */
struct child *children_next(const struct child *child);

/* traits.c */
void traits_init(void);
/* The same for commands that the runner could not tell apart. */
uint64_t traits_step_of(const char *words);
void traits_fill(struct traits *traits, char *const argv[], char *const env[]);

/* rounds.c */
bool rounds_are_several(const struct child *child);
void rounds_report(struct child *failed);
/* For a worker of a pool, which sees only some of the rounds and may be ended at any time. */
void rounds_report_alone(const struct child *failed);
