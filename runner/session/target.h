/* Opening a suite on one side, and what applies to each of its tests. */
#pragma once

#include "session/state.h"

/*
 * Lists the tests of `command`. ERR_USAGE: the command is wrong. ERR_SYSTEM: it died first, and
 * `output` holds what it printed.
 */
int target_list(struct target *target, const struct command *command, struct buf *output,
		struct error *err);
void target_close(struct target *target);
/* The position here of a test of the change's listing, or -1. */
int target_find(const struct target *target, int listed_in_change);
/* The tree that it runs from; NULL outside a repository. */
const char *target_root(const struct target *target);
/* A file that the framework named, relative to the root where it is inside. May give NULL. */
char *target_file_name(const struct target *target, const char *file);

/* The configuration's rules for a test, folded into one. Its `match` is NULL. */
struct test_rule target_rule(const struct target *target, int listed);
/* Seconds; 0 for no limit. */
double target_timeout(const struct target *target, int listed);
double suite_timeout(const struct suite_run *suite);
bool suite_is_opaque(const struct suite_run *suite);
