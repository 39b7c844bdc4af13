/* What the search of the diff has to say of a problem. */
#pragma once

#include "report/digest.h"

/* The member with guilty hunks, or else one whose search ran out of time; the shown one first. */
struct blamed {
	struct member member;
	const struct blame *blame; /* NULL when there is neither */
};
struct blamed problem_blame(const struct digest *digest, const struct problem *problem);
/* "ops/add.py:86-90". The caller frees it. */
NEVER_NULL char *hunk_text(const struct hunk *hunk);
/* A link to its lines, or NULL. The caller frees it. */
char *hunk_link(const struct report *report, const struct run *run, const struct hunk *hunk);
