/* Learns what a log puts before every line, where no profile knows it. */
#pragma once

#include "config/stacks_patterns.h"

enum {
	MOST_PREFIX_FIELDS = 8
};

struct prefix_field {
	uint64_t shape; /* a hash of its text without digits; 0 if writers differ in it */
	char mark;      /* the punctuation that closes it, or 0 */
	bool is_stamp;
	size_t gap; /* the spaces after it */
};

struct learnt_prefix {
	size_t margin; /* the spaces before the first field */
	struct prefix_field fields[MOST_PREFIX_FIELDS];
	size_t count;
	size_t writer_field;  /* counted from 1; 0 if none names the line's writer */
	uint64_t main_writer; /* a hash of the most frequent name */
};

/* Replaces *prefix with what the lines of `log` near the offset `at` share. */
void prefix_learn(struct learnt_prefix *prefix, struct stacks *stacks, struct span log, size_t at);
/* What a line's prefix says; any may be empty. */
struct prefix_names {
	struct span label;  /* from its first field that punctuation closes to its last; no stamp
			       counts */
	struct span words;  /* the same, of bare words and settings */
	struct span writer; /* unless that is the main one */
};

/* Removes the prefix from *text, if it is there. */
bool prefix_take(struct learnt_prefix *prefix, const struct stacks *stacks, struct span *text,
		 struct prefix_names *names);
/* A hash of the text without its digits and spaces; never 0. */
uint64_t shape_of(struct span text);
/* Removes `known` from the start of *text if it is there, with the same or other digits. */
bool take_alike(struct span *text, const char *known);
