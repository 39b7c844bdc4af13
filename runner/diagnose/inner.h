/* What the tests inside a command say of themselves, to tell their failures from the command's. */
#pragma once

#include "base/buf.h"
#include "model/attempt.h"

struct finding;

struct inner_tests {
	/* The words of each name, a name to a line. A test that passed on a retry has failed too.
	 */
	struct buf failed, skipped, passed;
	struct buf accounts; /* the report and output of each that failed, with a NUL after it */
};

void inner_tests_add(struct inner_tests *inner, const char *name, enum ending ending,
		     struct span report, struct span output);
/* Whether a finding in the command's output is the failure of one of them, or what one printed. */
bool inner_tests_cover(const struct inner_tests *inner, const struct finding *finding);
void inner_tests_release(struct inner_tests *inner);
