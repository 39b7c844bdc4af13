/* Room for processes: worker slots and GPUs, and the order that takes them. No I/O. */
#pragma once

#include "schedule/placement.h"
#include "schedule/plan_state.h"

int slots_most(const struct plan *plan, const struct planned_suite *suite);
/* A serial suite shares the machine with nothing, whichever of the two came first. */
int slots_free(const struct plan *plan, const struct planned_suite *suite);
/* Whether a process with these needs fits now. Appends its GPUs if so. */
enum placement slots_place(const struct plan *plan, const struct planned_suite *suite,
			   struct needs needs, int memory_mib, struct intvec *gpus);
/* Whether a running worker may take on a test that needs this much memory. */
bool slots_have_memory(const struct plan *plan, const struct task *task, int memory_mib);
struct pace_limits slots_limits(const struct plan *plan);
/* A worker that started before the GPUs were known has an empty list, and sees them all. */
bool gpus_include(const struct intvec *gpus, size_t gpu);

/* What a request's method comes to, with the run's own beneath it. */
struct method slots_method(const struct plan *plan, const struct planned_suite *suite,
			   struct method requested);
/* Orders a process. Takes over `job`, and `order`, of which the goal and the tests are set. */
void slots_start(struct plan *plan, struct job job, struct order order, struct needs needs,
		 struct intvec gpus);
/* Counts one more test as the worker's. */
void slots_assign(struct task *task, int listed);
