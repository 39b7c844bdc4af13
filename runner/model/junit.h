/* Reading JUnit XML as real tools write it. */
#pragma once

#include "base/error.h"
#include "model/attempt.h"

/* Lent for the length of the call; no string is NULL. */
struct junit_case {
	const char *suite; /* the innermost testsuite's name */
	const char *classname;
	const char *name;
	const char *id; /* the name that culprit gives the same test */
	const char *file;
	int line;
	double duration;
	enum ending ending; /* passed, skipped or failed */
	int failed_retries; /* attempts that failed besides the one that decided */
	struct span report; /* the messages and text of its failures, or why it was skipped */
	struct span output;
};

int junit_read(const char *path, void (*each)(void *context, const struct junit_case *test),
	       void *context, struct error *err);
