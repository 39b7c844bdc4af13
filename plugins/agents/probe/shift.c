/* Moves device allocations, so that a test which depends on their addresses behaves differently. */
#include "agents/probe/probe.h"

#include <stdatomic.h>
#include <string.h>

enum {
	ALIGNMENT = 512,
	/* The driver packs allocations below half of this into shared blocks of this size. */
	BLOCK = 2 << 20,
	MOST_STEPS = 8,
};

static int (*allocate)(void **address, size_t size);
static int (*exchange_capture_mode)(int *mode); /* may be missing */
static _Atomic uint64_t state;

bool shift_start(const char *seed)
{
	state = strlen(seed);
	exchange_capture_mode = driver_function("cuThreadExchangeStreamCaptureMode");
	return (allocate = driver_function("cuMemAlloc_v2")) != NULL;
}

/* SplitMix64: the program's own generators must not advance. */
static size_t random_below(size_t limit)
{
	uint64_t bits = atomic_fetch_add(&state, 0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) % limit;
}

/* One pad moves the allocations that get blocks of their own, and one those that share a block. */
static void pad_start(void)
{
	int mode = CAPTURE_MODE_RELAXED;
	void *pad;

	if (exchange_capture_mode)
		exchange_capture_mode(&mode);
	allocate(&pad, (1 + random_below(MOST_STEPS)) * BLOCK);
	allocate(&pad, (1 + random_below(BLOCK / 4 / ALIGNMENT)) * ALIGNMENT);
	if (exchange_capture_mode)
		exchange_capture_mode(&mode);
}

void shift_observe(const struct driver_call *call)
{
	static atomic_bool started;
	size_t *size = call->leaving ? NULL : device_allocation_size(call);

	if (!size || !*size)
		return;
	if (!atomic_exchange(&started, true))
		pad_start();
	/* Later pads are part of the allocation, since freeing one would wait for the GPU. A large
	 * allocation gets none: it could cost a whole block. */
	if (*size < BLOCK / 4)
		*size += random_below(MOST_STEPS) * ALIGNMENT;
}
