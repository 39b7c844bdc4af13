#include "schedule/pace.h"

#include <math.h>

/* The driver creates and destroys contexts one at a time, so each worker delays all the others. */
#define GPU_CONTEXT_SECONDS 0.2
#define CPU_WORKER_SECONDS 0.02
/* A test is warm-up if it is this slow, and starts this early in its worker's life. */
#define SLOW_SECONDS 0.3
#define EARLY_SECONDS 1.5
/* Beyond this it is no longer warm-up, but a long test. */
#define LONGEST_WARM_UP_SECONDS 5.0
/* Warm-up that outlasts waking the GPU is the mark of a suite that compiles or loads a lot. */
#define HEAVY_WARM_UP_SECONDS 0.8
/* One slow test among quick ones, such as the first to compile a kernel, says nothing of the rest.
 */
#define OUTLIER_SECONDS 2.0
/* Less than this of tests is mostly noise, and counts for proportionally less. */
#define EVIDENCE_SECONDS 0.1
/* Batches shorter than this many start-ups spend too much of their time starting. */
#define STARTUPS_PER_BATCH 8
enum {
	IDLE_CONTEXT_MIB = 700,
	ENOUGH_SAMPLES = 8
};

static void keep_least(double *least, double seconds)
{
	if (*least <= 0 || seconds < *least)
		*least = seconds;
}

static bool is_warm_up(double seconds, double age)
{
	return age <= 0 || (age < EARLY_SECONDS && seconds > SLOW_SECONDS);
}

void pace_note_startup(struct pace *pace, double seconds)
{
	keep_least(&pace->startup, seconds);
}

void pace_note_test(struct pace *pace, double seconds, double age)
{
	if (age <= 0)
		keep_least(&pace->first_test, seconds);
	if (is_warm_up(seconds, age)) {
		pace->warm_up = MAX(pace->warm_up, age + seconds);
		return;
	}
	pace->samples++;
	pace->seconds += seconds;
	pace->longest = MAX(pace->longest, seconds);
}

void crew_note_test(struct crew *crew, double seconds, double age)
{
	if (is_warm_up(seconds, age) && age + seconds < LONGEST_WARM_UP_SECONDS)
		crew->warming = MAX(crew->warming, age + seconds);
	else if (is_warm_up(seconds, age))
		crew->running = MAX(crew->running, age + seconds - LONGEST_WARM_UP_SECONDS);
	else
		crew->running = MAX(crew->running, seconds);
}

double pace_typical(const struct pace *pace, struct crew crew)
{
	double longest = MAX(pace->longest, crew.running), total = pace->seconds + crew.running;

	if (!pace->samples)
		return MAX(pace->first_test - LONGEST_WARM_UP_SECONDS,
			   longest > OUTLIER_SECONDS ? longest : 0);
	if (longest > OUTLIER_SECONDS)
		return total / (double)(pace->samples + 1);
	total -= longest;
	return total / (double)pace->samples * MIN(total / EVIDENCE_SECONDS, 1);
}

static double worker_cost(const struct pace *pace)
{
	return pace->startup + MIN(pace->warm_up, LONGEST_WARM_UP_SECONDS);
}

static int most_workers(const struct pace *pace, struct pace_limits limits)
{
	int each = MAX(pace->gpu_memory_mib, IDLE_CONTEXT_MIB);

	if (!limits.gpus)
		return limits.cpus;
	return MIN(limits.cpus, limits.workers + limits.gpu_free_mib / each);
}

int pace_workers(const struct pace *pace, double work, struct crew crew, struct pace_limits limits)
{
	double toll = limits.gpus ? GPU_CONTEXT_SECONDS / limits.gpus : CPU_WORKER_SECONDS;
	/* What is left once a new worker is ready; left / n + toll * n is least at the square root.
	 */
	double left = MAX(work - crew.busy * worker_cost(pace), 0);
	double best = sqrt(left / toll);

	/* Waiting for the first timings would make every other worker warm up that much later. */
	if (pace->samples < ENOUGH_SAMPLES &&
	    MAX(crew.warming, pace->warm_up) > HEAVY_WARM_UP_SECONDS)
		best = MAX(best, limits.gpus ? MAX(limits.cpus / 2, 2) : limits.cpus);
	return MAX((int)MIN(best, most_workers(pace, limits)), 1);
}

double pace_batch_seconds(const struct pace *pace, double work, int workers, int idle)
{
	double worthwhile = STARTUPS_PER_BATCH * worker_cost(pace);

	if (workers <= 1)
		return INFINITY;
	/* Ever smaller batches, so that the workers end together. */
	return MAX(work / (2 * workers), MIN(worthwhile, work / MAX(idle, 1)));
}
