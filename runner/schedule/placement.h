/* Which GPUs a new process gets. No I/O. */
#pragma once

#include "schedule/queue.h"

struct gpu_load {
	int total_mib;
	int reserved_mib; /* what its workers are expected to hold at their peak */
	int workers;
	bool exclusive; /* one of them has it to itself */
	bool bad;
};

enum placement {
	PLACEMENT_MADE,
	PLACEMENT_LATER,
	PLACEMENT_NEVER
};

/*
 * Appends the chosen GPUs in order. A process that declares none, or more than there are, gets all
 * the good ones; the memory of one that declares none is counted on the first.
 */
enum placement place_process(const struct gpu_load *loads, size_t count, struct needs needs,
			     int memory_mib, struct intvec *gpus);
bool gpu_has_room(const struct gpu_load *load, int memory_mib);
