/* The cases of one parametrised test, named together. */
#pragma once

#include "report/digest.h"

struct family {
	struct member first;
	char *name;   /* the test's own when `cases` is 1, and otherwise what they share */
	size_t cases; /* a case that failed on several platforms counts once */
};

struct families {
	struct family *items;
	size_t len, cap;
};

/*
 * The lead's comes first. With `by_evidence`, only cases of one run with the same evidence are
 * joined. Fewer than three cases keep their own names.
 */
struct families families_of(const struct digest *digest, const struct problem *problem,
			    bool by_evidence);
void families_release(struct families *families);
