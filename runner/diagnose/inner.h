/* What the tests inside a command say of their failures, to tell them from the command's own. */
#pragma once

#include "base/buf.h"

struct finding;

struct inner_failures {
	struct buf names; /* the words of each name, a name to a line */
	struct buf text;
};

/* For a test that failed, or has a report for another reason, such as a retry. */
void inner_failures_add(struct inner_failures *inner, const char *name, struct span report,
			struct span output);
/* Whether a finding in the command's output is one of these tests', by its place or its words. */
bool inner_failures_cover(const struct inner_failures *inner, const struct finding *finding);
void inner_failures_release(struct inner_failures *inner);
