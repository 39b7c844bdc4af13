/* Turning a request for one attempt into the orders that it takes: build, list, run. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Starts, answers or prepares for one of the waiting jobs. False when all of them must wait. */
bool jobs_advance(struct plan *plan);
/* Whether a job that was added now could start without getting in the way. */
bool jobs_have_room(const struct plan *plan);
/* Whether a tree other than the change is being built or listed. */
bool jobs_await_tree(const struct plan *plan);
/* Of a process that runs these tests of that listing. */
struct needs jobs_needs(const struct job *job, const struct listed_suite *there,
			const struct intvec *tests);
