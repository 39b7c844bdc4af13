/* Reading JUnit XML as real tools write it. */
#pragma once

#include "base/error.h"
#include "model/attempt.h"

/* Marks a testsuite of our own, whose cases carry their full names. */
#define JUNIT_OWN_PROPERTY "culprit.version"

enum {
	JUNIT_LARGEST_FILE = 1 << 30,
	JUNIT_DEEPEST_NESTING = 100
};

/* Lent for the length of the call; no string is NULL, and each is clean text on one line. */
struct junit_case {
	const char *suite; /* the innermost testsuite's name */
	const char *classname;
	const char *name;
	const char *id; /* the name that culprit gives the same test */
	const char *file;
	int line;
	double duration;
	enum ending ending; /* passed, skipped, failed or unfinished */
	int failed_retries; /* attempts that failed besides the one that decided */
	struct span report; /* the messages and text of its failures, or why it was skipped */
	struct span output;
};

/*
 * Calls `each` for every testcase element, and for a failure that a testsuite holds outside any.
 * If the file's totals count more than it lists, a last call has an unfinished case that says so.
 * A file that is missing, malformed or past a limit is an ERR_USAGE error, perhaps after some
 * calls.
 */
int junit_read(const char *path, void (*each)(void *context, const struct junit_case *test),
	       void *context, struct error *err);
/* The same with another limit than a run's. Reading stops at the first case past it. */
int junit_read_at_most(size_t most, const char *path,
		       void (*each)(void *context, const struct junit_case *test), void *context,
		       struct error *err);
