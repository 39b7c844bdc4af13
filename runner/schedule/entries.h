/* Failures that belong to no test: each is an entry of its own, with its own verdict. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* For NEWS_ENTRY. `task` may be NULL. */
void entries_take(struct plan *plan, struct planned_suite *suite, const struct task *task,
		  struct news *news);
/* After the first pass: each death that none of its suspects owned becomes an entry. */
void entries_resolve_doubts(struct plan *plan, struct planned_suite *suite);
/* Whether running the suite's processes again could make the entry recur. */
bool entry_can_recur(const struct planned_suite *suite, const struct test *entry);
void entries_release(struct planned_suite *suite);
