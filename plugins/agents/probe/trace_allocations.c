/* Which addresses are the program's GPU memory, so that a word among the arguments is a buffer. */
#include "agents/probe/trace.h"

#include <search.h>
#include <stdlib.h>

/* CUPTI gives a call's arguments as a struct; in all of these each is one word. */
static const struct {
	const char *function;
	enum {
		ALLOCATES,         /* address out, size */
		ALLOCATES_ROWS,    /* address out, pitch out, width, height */
		ALLOCATES_ORDERED, /* in a capture, the memory exists only while the graph runs */
		REGISTERS,         /* address, size */
		MAPS,              /* likewise */
		FREES,             /* address */
		UNMAPS,            /* address, size */
	} effect;
	bool on_host;
} calls[] = {
	{"cuMemAlloc", ALLOCATES},
	{"cuMemAllocManaged", ALLOCATES, true},
	{"cuMemAllocHost", ALLOCATES, true},
	{"cuMemHostAlloc", ALLOCATES, true},
	{"cuMemAllocPitch", ALLOCATES_ROWS},
	{"cuMemAllocAsync", ALLOCATES_ORDERED},
	{"cuMemAllocFromPoolAsync", ALLOCATES_ORDERED},
	{"cuMemHostRegister", REGISTERS, true},
	{"cuMemSetAccess", MAPS},
	{"cuMemFree", FREES},
	{"cuMemFreeHost", FREES},
	{"cuMemFreeAsync", FREES},
	{"cuMemHostUnregister", FREES},
	{"cuMemUnmap", UNMAPS},
};

static void *live; /* a search tree */
static uint32_t serials;
struct address_range allocated_ranges[2];

bool looks_like_address(uint64_t word)
{
	return word >> 45 && !(word >> 48);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *a, const void *b)
{
	const struct allocation *left = a, *right = b;

	return left->end <= right->start ? -1 : right->end <= left->start;
}

static struct allocation *find_overlap(uint64_t start, uint64_t end)
{
	struct allocation **found = tfind(&(struct allocation){start, end}, &live, compare_ranges);

	return found ? *found : NULL;
}

static void insert(struct allocation allocation)
{
	struct allocation *kept = allocation.start < allocation.end ? malloc(sizeof(*kept)) : NULL;

	if (!kept)
		return;
	*kept = allocation;
	if (!tsearch(kept, &live, compare_ranges))
		free(kept);
}

/* An allocation goes whole, but a mapping may go in part. */
static void forget(uint64_t start, uint64_t end)
{
	for (struct allocation *old; start < end && (old = find_overlap(start, end)); free(old)) {
		tdelete(old, &live, compare_ranges);
		if (old->serial)
			continue;
		insert((struct allocation){old->start, start, .context = old->context});
		insert((struct allocation){end, old->end, .context = old->context});
	}
}

static void widen(struct address_range *range, uint64_t start, uint64_t end)
{
	if (range->size && end < range->start + range->size)
		end = range->start + range->size;
	if (!range->size || start < range->start)
		range->start = start;
	range->size = end - range->start;
}

static void add(struct allocation allocation)
{
	widen(&allocated_ranges[looks_like_address(allocation.start)], allocation.start,
	      allocation.end);
	forget(allocation.start, allocation.end);
	insert(allocation);
}

void allocations_observe(const struct driver_call *call, bool capturing)
{
	const uint64_t *words = call->parameters, *const *outputs = call->parameters;
	size_t row = 0;
	uint64_t start, size;

	while (!call_is(call, calls[row].function))
		if (++row == sizeof(calls) / sizeof(*calls))
			return;
	if (calls[row].effect >= FREES) {
		if (!call->leaving)
			forget(words[0], words[0] + (calls[row].effect == UNMAPS ? words[1] : 1));
		return;
	}
	if (!call->leaving || *call->result ||
	    (capturing && calls[row].effect == ALLOCATES_ORDERED))
		return;
	start = calls[row].effect >= REGISTERS ? words[0] : *outputs[0];
	size = calls[row].effect == ALLOCATES_ROWS ? *outputs[1] * words[3] : words[1];
	add((struct allocation){start, start + size, calls[row].effect == MAPS ? 0 : ++serials,
				call->context ? call->context_id : 0, calls[row].on_host});
}

/* Another context's memory may be out of reach, or gone with a reset of its device. */
static const struct allocation *find_reachable(uint64_t address, uint32_t context)
{
	const struct allocation *found = find_overlap(address, address + 1);

	return found && (!found->context || found->context == context) ? found : NULL;
}

bool allocation_find(uint64_t address, uint32_t context, struct allocation *found)
{
	const struct allocation *own = address + 1 ? find_reachable(address, context) : NULL, *next;

	if (!own)
		return false;
	*found = *own;
	while (!own->serial && (next = find_reachable(found->end, context)) && !next->serial)
		found->end = next->end;
	return true;
}
