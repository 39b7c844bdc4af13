/* The hidden first line of our comment, by which a later run finds it and knows who wrote it. */
#pragma once

#include "forges/forge.h"

struct marker {
	uint64_t key;    /* the job and its suites */
	char commit[65]; /* that was tested; may be empty */
	int64_t run;     /* the CI system's; 0 when unknown */
	int64_t attempt;
	int64_t started_at;
	uint64_t instance; /* the job among those of its name; 0 when unknown */
	bool green;
};

void marker_write(const struct marker *marker, struct buf *out);
/* False unless `body` begins with a marker. A quoted reply holds one too, but further in. */
bool marker_read(struct marker *marker, const char *body);
/* Whether `a` comes from a later run than `b`. */
bool marker_is_later(const struct marker *a, const struct marker *b);
/* Whether two jobs of one pipeline, which test the same commit, have come to share a key. */
bool marker_is_sibling(const struct marker *a, const struct marker *b);
