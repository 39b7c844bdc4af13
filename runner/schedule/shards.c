#include "schedule/shards.h"

struct weighed {
	const char *name;
	int64_t microseconds; /* whole, so that sums do not depend on the order of adding */
	size_t position;
};

static int compare_longest_first(const void *a, const void *b)
{
	const struct weighed *first = a, *second = b;
	int by_name;

	if (first->microseconds != second->microseconds)
		return first->microseconds < second->microseconds ? 1 : -1;
	by_name = strcmp(first->name, second->name);
	if (by_name)
		return by_name;
	return first->position < second->position ? -1 : 1;
}

void shards_plan(const char *const *names, const double *seconds, size_t count, int shards,
		 int *shard_of)
{
	struct weighed *tests = xcalloc(count, sizeof(*tests));
	int64_t *loads = xcalloc((size_t)shards, sizeof(*loads));
	int64_t total = 0, known = 0;

	for (size_t i = 0; i < count; i++) {
		tests[i] = (struct weighed){names[i], (int64_t)(MIN(seconds[i], 1e6) * 1e6), i};
		total += MAX(tests[i].microseconds, 0);
		known += tests[i].microseconds > 0;
	}
	for (size_t i = 0; i < count; i++)
		if (tests[i].microseconds <= 0)
			tests[i].microseconds = known ? total / known : 1;
	qsort(tests, count, sizeof(*tests), compare_longest_first);
	for (size_t i = 0; i < count; i++) {
		int lightest = 0;

		for (int shard = 1; shard < shards; shard++)
			if (loads[shard] < loads[lightest])
				lightest = shard;
		loads[lightest] += tests[i].microseconds;
		shard_of[tests[i].position] = lightest + 1;
	}
	free(loads);
	free(tests);
}
