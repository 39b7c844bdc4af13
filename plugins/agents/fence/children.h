/* What a shell or an interpreter knows of the programs that it has started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	DEEPEST_FORK = 4,
	MOST_TRAITS = 512,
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
	bool has_ended, is_output_kept, is_reported;
	uint32_t trait_count, trait_sum;
	uint32_t traits[]; /* a hash of each argument, and of each variable that the driver has set
			    */
};

/* children.c: in no order, from NULL to NULL. */
struct child *children_next(const struct child *child);

/* rounds.c */
void rounds_init(void);
uint64_t rounds_step_of(const char *words);
/* `traits` has room for MOST_TRAITS. Gives their number. */
uint32_t rounds_traits_of(char *const argv[], char *const env[], uint32_t *traits);
bool rounds_are_several(const struct child *child);
void rounds_report(struct child *failed);
/* For a worker of a pool, which sees only some of the rounds and may be ended at any time. */
void rounds_report_alone(const struct child *failed);
/* Its other rounds that the driver ended, or left running. */
void rounds_report_cut_short(const struct child *failed);
