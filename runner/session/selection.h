/* From a suite's listing to the tests of this run: filters, shards, resuming, and the queue. */
#pragma once

#include "session/state.h"

/* A framework's id as reports show it: clean, on one line, and redacted. */
NEVER_NULL char *selection_name(const char *raw);
struct test *selection_add_test(struct suite_run *suite, struct test test, int listed);
/* Journals the selected tests and queues those that have no result yet. */
int selection_make(struct suite_run *suite, struct error *err);
/* What a listed test needs of its process. */
struct needs selection_needs(const struct target *target, int listed);
