/* Turns the driver's calls into the steps of a trace. */
#include "agents/probe/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_STEPS = 100000,
	/* A pool may hold most of the GPU. */
	LARGEST_REGION = 1 << 30,
};

static char *folder;
static int trace_fd;
static atomic_int steps, captures;
/* A kernel needs no argument to follow a texture, or an address in a variable. */
static atomic_bool has_hidden_ways;

/* Held from a step's entry to its exit, so that each has the GPU to itself. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static struct operands step;
static char *step_text;
static size_t step_length;
static __thread const char *open_call;

uint64_t mix_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static int create(const char *name, int number)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.%d.%d", folder, name, getpid(), number);
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
}

bool trace_start(const char *dir)
{
	const char *rank = getenv("RANK");

	return fingerprints_start() && kernels_start() && transfers_start() && graphs_start() &&
	       (folder = strdup(dir)) &&
	       (trace_fd = create("steps", rank ? (int)strtol(rank, NULL, 10) : 0)) >= 0;
}

void trace_module(const void *cubin, size_t size)
{
	static atomic_int count;
	int number = ++count, fd = steps < MOST_STEPS ? create("module", number) : -1;

	if (fd < 0)
		return;
	if (write(fd, cubin, size) == (ssize_t)size)
		dprintf(trace_fd, "module %x\n", number);
	close(fd);
}

void operands_note_indirect(struct operands *operands)
{
	fputs("indirect\n", operands->calls);
}

void operands_add(struct operands *operands, struct region region)
{
	for (size_t at = 0; at < operands->count; at++)
		if (operands->regions[at].start == region.start)
			return;
	if (operands->count < MOST_REGIONS)
		operands->regions[operands->count++] = region;
}

static void measure_regions(void)
{
	for (struct region *region = step.regions; region < step.regions + step.count; region++) {
		uint64_t end = region->allocation.end;

		for (size_t at = 0; !region->size && at < step.count; at++)
			if (step.regions[at].start > region->start && step.regions[at].start < end)
				end = step.regions[at].start;
		if (!region->size || region->size > end - region->start)
			region->size = end - region->start;
		if (region->size > LARGEST_REGION)
			region->size = LARGEST_REGION;
	}
}

static void put_fingerprint(const struct fingerprint *print)
{
	fprintf(step.calls, " %" PRIx64 " %" PRIx64 " %" PRIx64, print->hash, print->wild,
		print->square);
	for (int i = 0; i < 3; i++)
		fprintf(step.calls, " %" PRIx64, print->projections[i]);
}

static void put_region(const struct region *region)
{
	fprintf(step.calls, "region %x %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %x", region->slot,
		region->allocation.serial, region->start, region->start - region->allocation.start,
		region->size, region->allocation.on_host);
	put_fingerprint(&region->before);
	if (region->overwritten || region->after.hash != region->before.hash)
		put_fingerprint(&region->after);
	fputc('\n', step.calls);
}

static void review_reach(void)
{
	bool launches = strcmp(step.kind, "kernel") == 0 || strcmp(step.kind, "graph") == 0;
	bool indirect = step.count == MOST_REGIONS || (launches && has_hidden_ways);

	for (const struct region *region = step.regions; region < step.regions + step.count;
	     region++) {
		indirect |= region->before.address || region->after.address ||
			    (launches && region->size == LARGEST_REGION);
		if (region->after.address && region->overwritten && !region->allocation.serial)
			has_hidden_ways = true;
	}
	if (indirect)
		operands_note_indirect(&step);
}

static void close_step(bool keep)
{
	fclose(step.calls);
	/* A trace with a hole in it would put the blame on the next step. */
	if (keep && write(trace_fd, step_text, step_length) != (ssize_t)step_length)
		steps = MOST_STEPS;
	free(step_text);
	open_call = NULL;
	pthread_mutex_unlock(&turn);
}

static void begin_step(const struct driver_call *call)
{
	/* Before the turn, which the holder of Python's lock may be waiting for. */
	*call->note = caller_record(folder);
	pthread_mutex_lock(&turn);
	step.count = 0;
	step.stream = NULL;
	step.context = call->context_id;
	if (!(step.calls = open_memstream(&step_text, &step_length))) {
		steps = MOST_STEPS;
		pthread_mutex_unlock(&turn);
		return;
	}
	open_call = call->function;
	if (kernel_describe_call(call, &step) || transfer_describe_call(call, &step) ||
	    graph_describe_call(call, &step)) {
		measure_regions();
		if (fingerprints_before(&step))
			return;
		steps = MOST_STEPS;
	}
	close_step(false);
}

static void end_step(const struct driver_call *call)
{
	bool ran = *call->result == 0;

	if (ran && !fingerprints_after(&step)) {
		steps = MOST_STEPS;
		ran = false;
	}
	for (size_t at = 0; ran && at < step.count; at++)
		put_region(&step.regions[at]);
	review_reach();
	fprintf(step.calls, "step %" PRIx64 " %s\n", *call->note, step.kind);
	steps += ran;
	close_step(ran);
}

/* A handle may be used again for other code. */
static void note_function(const struct driver_call *call)
{
	void **arguments = call->parameters;

	if (call_is(call, "cuModuleGetFunction"))
		dprintf(trace_fd, "function %" PRIxPTR " %s\n", *(uintptr_t *)arguments[0],
			(const char *)arguments[2]);
	else if (call_is(call, "cuLibraryGetKernel"))
		dprintf(trace_fd, "function %" PRIxPTR "\n", *(uintptr_t *)arguments[0]);
}

void trace_observe(const struct driver_call *call)
{
	bool succeeded = call->leaving && *call->result == 0;

	if (open_call && call->leaving && strcmp(open_call, call->function) == 0)
		end_step(call);
	if (open_call || steps >= MOST_STEPS)
		return;
	if (call_starts(call, "cuLaunch") || call_starts(call, "cuMemcpy") ||
	    call_starts(call, "cuMemset") || call_starts(call, "cuGraphLaunch")) {
		/* Waiting for the context would spoil a capture. */
		if (!call->leaving && !captures && call->context)
			begin_step(call);
	} else if (call_starts(call, "cuMem") || call_starts(call, "cuGraph") ||
		   call_starts(call, "cuStreamBeginCapture") ||
		   call_is(call, "cuStreamEndCapture")) {
		pthread_mutex_lock(&turn);
		allocations_observe(call, captures > 0);
		graphs_observe(call);
		/* A capture counts from its entry, so that no step is under way as it begins. */
		if (call_starts(call, "cuStreamBeginCapture"))
			captures += !call->leaving ? 1 : succeeded ? 0 : -1;
		else if (call_is(call, "cuStreamEndCapture") && call->leaving && captures)
			captures--;
		pthread_mutex_unlock(&turn);
	} else if (call_is(call, "cuTexObjectCreate") || call_is(call, "cuSurfObjectCreate")) {
		has_hidden_ways = true;
	} else if (succeeded) {
		note_function(call);
	}
}
