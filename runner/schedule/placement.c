#include "schedule/placement.h"

bool gpu_has_room(const struct gpu_load *load, int memory_mib)
{
	return load->workers == 0 || load->total_mib == 0 ||
	       load->reserved_mib + memory_mib <= load->total_mib - load->total_mib / 20;
}

static bool can_take(const struct gpu_load *load, struct needs needs, int memory_mib)
{
	return !load->bad && !load->exclusive && !(needs.whole_gpu && load->workers) &&
	       gpu_has_room(load, memory_mib);
}

static enum placement place_on_all(const struct gpu_load *loads, size_t count, struct needs needs,
				   int memory_mib, struct intvec *gpus)
{
	for (size_t i = 0; i < count; i++) {
		if (loads[i].bad)
			continue;
		if (!can_take(&loads[i], needs, gpus->len && !needs.gpus ? 0 : memory_mib))
			return PLACEMENT_LATER;
		VEC_PUSH(gpus, (int)i);
	}
	return PLACEMENT_MADE;
}

static enum placement place_on_least_busy(const struct gpu_load *loads, size_t count,
					  struct needs needs, int memory_mib, struct intvec *gpus)
{
	bool *chosen = xcalloc(count, sizeof(*chosen));

	for (int taken = 0; taken < needs.gpus; taken++) {
		size_t best = count;

		for (size_t i = 0; i < count; i++)
			if (!chosen[i] && can_take(&loads[i], needs, memory_mib) &&
			    (best == count || loads[i].workers < loads[best].workers))
				best = i;
		if (best < count)
			chosen[best] = true;
	}
	for (size_t i = 0; i < count; i++)
		if (chosen[i])
			VEC_PUSH(gpus, (int)i);
	free(chosen);
	return gpus->len == (size_t)needs.gpus ? PLACEMENT_MADE : PLACEMENT_LATER;
}

enum placement place_process(const struct gpu_load *loads, size_t count, struct needs needs,
			     int memory_mib, struct intvec *gpus)
{
	size_t good = 0, wanted = MIN((size_t)needs.gpus, count);
	enum placement placement;

	for (size_t i = 0; i < count; i++)
		good += !loads[i].bad;
	if (count && good < MAX(wanted, 1))
		return PLACEMENT_NEVER;
	if (wanted == 0 || wanted == count)
		placement = place_on_all(loads, count, needs, memory_mib, gpus);
	else
		placement = place_on_least_busy(loads, count, needs, memory_mib, gpus);
	if (placement != PLACEMENT_MADE)
		gpus->len = 0;
	return placement;
}
