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
	struct intvec doubts;        /* those that only rule out a guess, and are tried on each */
	struct regex prefix;         /* any one of the line prefixes */
	struct regex tabless_prefix; /* without those that need a tab */
	signed char
		*starts_prefix; /* by a line's first two bytes: 1 may, -1 cannot, 0 not yet known */
	struct sieve *path_sieve; /* of the framework paths */
};

/* Builds the sieves, once. Lines that hold one of the NULL-ended `words` give the id
 * all.patterns.len. */
void stacks_index(struct stacks *stacks, const char *const *words);
/* Whether the line starts with prefixes that the profiles know. */
bool stacks_match_prefix(struct stacks *stacks, struct span line, struct match *match);
/* Only that of the paths. */
void stacks_index_paths(struct stacks *stacks);
/* A new sieve for only those patterns that can report something of more weight than `role`. */
NEVER_NULL struct sieve *stacks_sieve_above(const struct stacks *stacks, enum role role);
const struct gpu_status *stacks_status_by_code(const struct stacks *stacks, int code);
/* The GPU status that `text` names or describes, or NULL. */
const struct gpu_status *stacks_status_in(const struct stacks *stacks, struct span text);
