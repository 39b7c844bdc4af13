/* A set of test ids: a bitmap in memory, and runs of neighbours when stored. Zeroed is empty. */
#pragma once

#include "base/buf.h"

struct idset {
	uint64_t *items;
	size_t len, cap;
};

void idset_add(struct idset *set, int id);
bool idset_has(const struct idset *set, int id);
/* The first member that is `from` or more, or -1. */
int idset_next(const struct idset *set, int from);
#define IDSET_EACH(id, set)                                                                        \
	for (int id = idset_next((set), 0); id >= 0; id = idset_next((set), id + 1))

void idset_encode(const struct idset *set, struct buf *out);
/* False for damaged bytes, or a member above `highest`. */
bool idset_decode(struct idset *set, struct span bytes, int highest);
