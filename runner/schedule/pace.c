#include "schedule/pace.h"

#include <math.h>

/* The driver creates and destroys contexts one at a time, so each worker delays all the others. */
#define GPU_CONTEXT_SECONDS 0.2
#define CPU_WORKER_SECONDS 0.02
/* A first test that takes no longer than this may have done nothing but wake the GPU. */
#define WARM_UP_SECONDS 1.5
/* One slow test among quick ones, such as the first to compile a kernel, says nothing of the rest.
 */
#define OUTLIER_SECONDS 2.0
/* Less than this of tests is mostly noise, and counts for proportionally less. */
#define EVIDENCE_SECONDS 0.1
/* Batches shorter than this many start-ups spend too much of their time starting. */
#define STARTUPS_PER_BATCH 8
enum {
	IDLE_CONTEXT_MIB = 700
};

static void keep_least(double *least, double seconds)
{
	if (*least <= 0 || seconds < *least)
		*least = seconds;
}

void pace_note_startup(struct pace *pace, double seconds)
{
	keep_least(&pace->startup, seconds);
}

void pace_note_test(struct pace *pace, double seconds, bool first_of_worker)
{
	if (first_of_worker) {
		keep_least(&pace->first_test, seconds);
		return;
	}
	pace->samples++;
	pace->seconds += seconds;
	pace->longest = MAX(pace->longest, seconds);
}

double pace_typical(const struct pace *pace, double running)
{
	double longest = MAX(pace->longest, running), total = pace->seconds + running;

	if (!pace->samples)
		return MAX(MAX(pace->first_test, running) - WARM_UP_SECONDS, 0);
	if (longest > OUTLIER_SECONDS)
		return total / (double)(pace->samples + 1);
	return (total - longest) / (double)pace->samples *
	       MIN((total - longest) / EVIDENCE_SECONDS, 1);
}

static double worker_cost(const struct pace *pace)
{
	return pace->startup + MIN(pace->first_test, WARM_UP_SECONDS);
}

int pace_workers(const struct pace *pace, double work, struct capacity capacity)
{
	double toll = capacity.gpus ? GPU_CONTEXT_SECONDS / capacity.gpus : CPU_WORKER_SECONDS;
	/* work / n + toll * n is least at the square root; and a worker must arrive in time. */
	double best = MIN(sqrt(work / toll), 1 + work / MAX(worker_cost(pace), toll));
	int most = capacity.cpus;

	if (capacity.gpus) {
		int each = MAX(pace->gpu_memory_mib, IDLE_CONTEXT_MIB);
		int fitting = capacity.workers + capacity.gpu_free_mib / each;

		most = MIN(most, fitting);
	}
	return MAX((int)MIN(best, most), 1);
}

double pace_batch_seconds(const struct pace *pace, double work, int workers, int idle)
{
	double worthwhile = STARTUPS_PER_BATCH * worker_cost(pace);

	if (workers <= 1)
		return INFINITY;
	/* Ever smaller batches, so that the workers end together. */
	return MAX(work / (2 * workers), MIN(worthwhile, work / MAX(idle, 1)));
}
