/* Checking what a JUnit file's testsuite elements count against what they list. */
#pragma once

#include "base/alloc.h"

struct junit_counts {
	int64_t tests, failures, skipped;
};

struct junit_totals {
	struct junit_counts listed; /* so far; the reader adds each testcase and failure element */
	VEC(struct junit_claim) open;
	bool counts_checks;           /* some suite's `tests` are really assertions or subtests */
	struct junit_counts unlisted; /* the most that any one element lacks */
};

/* For each testsuites or testsuite element. */
void junit_totals_open(struct junit_totals *totals, const char **attributes);
void junit_totals_close(struct junit_totals *totals);
void junit_totals_release(struct junit_totals *totals);

/* "" when it is missing. */
const char *junit_attribute(const char **attributes, const char *name);
