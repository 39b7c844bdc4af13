#include "base/watch/units.h"

#include "base/clock.h"
#include "base/proctree.h"

#include <search.h>
#include <unistd.h>

/* No machine goes through all its process ids in this time. */
#define TRUSTED_SECONDS 0.2

struct thread {
	pid_t id, process;
	uint64_t unit; /* that of a process's first thread counts for all */
	double started, checked_at;
};

static int by_id(const void *a, const void *b)
{
	return ((const struct thread *)a)->id - ((const struct thread *)b)->id;
}

static struct thread *entry_for(struct units *units, pid_t id)
{
	struct thread *const *found = tfind(&(struct thread){.id = id}, &units->threads, by_id);
	struct thread *thread;

	if (found)
		return *found;
	thread = xcalloc(1, sizeof(*thread));
	thread->id = id;
	tsearch(thread, &units->threads, by_id);
	return thread; // NOLINT(clang-analyzer-unix.Malloc): the tree holds it
}

static struct thread *process_of(struct units *units, pid_t id);

/* A daemon has lost its parent, but may still be in the process group of a known ancestor. */
static uint64_t inherited_unit(struct units *units, pid_t id, const struct process_status *status)
{
	const pid_t ancestors[] = {status->parent, status->group};
	uint64_t unit = units->first;

	for (size_t i = 0; i < COUNT_OF(ancestors) && unit == units->first; i++)
		if (ancestors[i] != id && ancestors[i] != getpid() && ancestors[i] > 1)
			unit = process_of(units, ancestors[i])->unit;
	return unit;
}

static struct thread *process_of(struct units *units, pid_t id)
{
	struct thread *thread = entry_for(units, id);
	double now = clock_now();
	struct process_status status;

	if (!thread->process || now - thread->checked_at > TRUSTED_SECONDS) {
		thread->checked_at = now;
		if (process_status_read(id, &status) &&
		    (!thread->process || status.started != thread->started)) {
			thread->process = process_of_thread(id);
			thread->started = status.started;
			thread->unit = units->first;
			if (thread->process == id)
				thread->unit = inherited_unit(units, id, &status);
		} else if (!thread->process) {
			*thread = (struct thread){id, id, units->first, -1, now};
		}
	}
	return thread->process == id ? thread : process_of(units, thread->process);
}

uint64_t units_find(struct units *units, pid_t thread)
{
	return process_of(units, thread)->unit;
}

void units_assign(struct units *units, pid_t thread, uint64_t unit)
{
	process_of(units, thread)->unit = unit;
}
