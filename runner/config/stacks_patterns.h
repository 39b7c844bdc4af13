/* The side of the stack profiles that the log reader uses. */
#pragma once

#include "config/profile.h"
#include "config/sieve.h"
#include "config/stacks.h"

struct stacks {
	struct profile all; /* the lists of every profile, the user's last */
	/* Filled by stacks_index: */
	struct sieve *pattern_sieve; /* gives positions in all.patterns */
	struct intvec unsieved;      /* the patterns that have no needle */
	bool must_read_all;          /* one of them can match outside a block */
	struct regex prefix;         /* any run of the line prefixes */
	struct sieve *path_sieve;    /* of the framework paths */
};

/* Builds the sieves, once. Lines that hold one of the NULL-ended `words` give the id
 * all.patterns.len. */
void stacks_index(struct stacks *stacks, const char *const *words);
/* Only that of the paths. */
void stacks_index_paths(struct stacks *stacks);
/* A new sieve for only those patterns that can report something of more weight than `role`. */
NEVER_NULL struct sieve *stacks_sieve_above(const struct stacks *stacks, enum role role);
const struct gpu_status *stacks_status_by_code(const struct stacks *stacks, int code);
/* The GPU status that `text` names or describes, or NULL. */
const struct gpu_status *stacks_status_in(const struct stacks *stacks, struct span text);
