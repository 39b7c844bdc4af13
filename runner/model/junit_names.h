/* From a JUnit classname and name back to the id that the framework itself uses. */
#pragma once

#include "model/junit.h"

enum junit_dialect {
	JUNIT_PLAIN,
	JUNIT_GOOGLETEST,
	JUNIT_PYTEST,
	JUNIT_WHOLE_NAMES, /* the classname is no part of the id: doctest's files, and ours */
};

void junit_name_test(struct buf *id, enum junit_dialect dialect, const struct junit_case *test);
