/*
 * Finding a test on the other side when its name is not steady: names hold pointers, random values
 * and the names of devices. No I/O.
 */
#pragma once

#include "base/buf.h"

/* Summed over a suite, it identifies the listing in any order. Stored formats depend on it. */
uint64_t test_name_hash(const char *name);

/* Appends the name, or any other text, without the pointers in it. */
void drop_addresses(const char *name, struct buf *out);

/* The names that one side has and the other lacks. Zeroed is empty. */
struct lone_names {
	struct lone_name *items;
	size_t len, cap;
};

/* `position` is the caller's number for the test, 0 or more. */
void lone_names_add(struct lone_names *names, const char *name, int position);
void lone_names_release(struct lone_names *names);

enum {
	NAME_ABSENT = -1,
	NAME_UNCERTAIN = -2, /* it may be there, so it must not be called absent */
};

/*
 * Looks for `name`, which is one of `ours`, among `theirs`. Gives the position of the test whose
 * name is equal but for addresses or redaction, if each side has only one such. NAME_UNCERTAIN if
 * there are several, or if the other side has the same function with a parameter that this side
 * lacks.
 */
int test_names_find(const char *name, const struct lone_names *ours,
		    const struct lone_names *theirs);
