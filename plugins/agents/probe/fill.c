/* Fills memory as it is allocated and freed, and pads each allocation with NaN. */
#include "agents/probe/probe.h"

#include <string.h>

enum {
	/* Large in every type: 1.3e36 as a float, 61280 as a half. The usual 0xA5 reads as -0. */
	FRESH_JUNK = 0x7b,
	FREED_JUNK = 0x6d,
	NAN_BYTE = 0xff, /* a NaN at every width */
	PADDING = 512,
	/* Filling more could page a pool that is larger than the GPU in and out of it. */
	LARGEST_MANAGED_FILL = 1 << 30,

	STREAM_NON_BLOCKING = 1,
	POINTER_CONTEXT = 1,
	POINTER_IS_MANAGED = 8,
};

enum memory {
	DEVICE,
	PINNED,
	STREAM_ORDERED
};

/* CUPTI gives a call's arguments as a struct; in all of these each is one word. */
static const struct memory_call {
	const char *function;
	enum memory memory;
	bool frees;
	int size_at; /* of the size to pad; 0 where the driver chooses it */
	int stream_at;
} memory_calls[] = {
	{"cuMemAlloc_v2", DEVICE, false, 1, 0},
	{"cuMemAllocManaged", DEVICE, false, 1, 0},
	{"cuMemAllocPitch_v2", DEVICE, false, 0, 0},
	{"cuMemHostAlloc", PINNED, false, 1, 0},
	{"cuMemAllocHost_v2", PINNED, false, 1, 0},
	{"cuMemAllocAsync", STREAM_ORDERED, false, 1, 2},
	{"cuMemAllocFromPoolAsync", STREAM_ORDERED, false, 1, 3},
	{"cuMemFree_v2", DEVICE, true, 0, 0},
	{"cuMemFreeHost", PINNED, true, 0, 0},
	{"cuMemFreeAsync", STREAM_ORDERED, true, 0, 1},
};

struct block {
	enum memory memory;
	char *start;
	size_t size;
	void *stream;
};

static struct {
	int (*range)(char **start, size_t *size, char *address);
	int (*set)(char *address, unsigned char byte, size_t size, void *stream);
	int (*stream_create)(void **stream, unsigned flags);
	int (*stream_wait)(void *stream);
	int (*stream_destroy)(void *stream);
	int (*context_wait)(void);
	int (*context_push)(void *context);
	int (*context_pop)(void **context);
	/* The rest may be missing. */
	int (*attribute)(void *value, int attribute, char *address);
	int (*is_capturing)(void *stream, int *status);
	int (*exchange_capture_mode)(int *mode);
} driver;

static unsigned char fresh_byte, freed_byte;
static bool only_clears; /* so that two runs start alike; nothing is padded or spoiled */

bool fill_start(const char *pattern)
{
	bool nan = strcmp(pattern, "nan") == 0;

	only_clears = strcmp(pattern, "zero") == 0;
	fresh_byte = only_clears ? 0 : nan ? NAN_BYTE : FRESH_JUNK;
	freed_byte = nan ? NAN_BYTE : FREED_JUNK;
	driver.attribute = driver_function("cuPointerGetAttribute");
	driver.is_capturing = driver_function("cuStreamIsCapturing");
	driver.exchange_capture_mode = driver_function("cuThreadExchangeStreamCaptureMode");
	return (driver.range = driver_function("cuMemGetAddressRange_v2")) &&
	       (driver.set = driver_function("cuMemsetD8Async")) &&
	       (driver.stream_create = driver_function("cuStreamCreate")) &&
	       (driver.stream_wait = driver_function("cuStreamSynchronize")) &&
	       (driver.stream_destroy = driver_function("cuStreamDestroy_v2")) &&
	       (driver.context_wait = driver_function("cuCtxSynchronize")) &&
	       (driver.context_push = driver_function("cuCtxPushCurrent_v2")) &&
	       (driver.context_pop = driver_function("cuCtxPopCurrent_v2"));
}

static void fill_on_stream(const struct block *block, size_t used, unsigned char byte, void *stream)
{
	driver.set(block->start, byte, used, stream);
	if (used < block->size)
		driver.set(block->start + used, NAN_BYTE, block->size - used, stream);
}

/* The first `used` bytes get `byte`, and the rest NaN, before the program can see any of them. */
static void fill(const struct block *block, size_t used, unsigned char byte)
{
	void *own;

	if (block->memory == PINNED) {
		memset(block->start, byte, used);
		memset(block->start + used, NAN_BYTE, block->size - used);
	} else if (block->memory == STREAM_ORDERED) {
		fill_on_stream(block, used, byte, block->stream);
	} else if (driver.stream_create(&own, STREAM_NON_BLOCKING) == 0) {
		/* Waiting on one of the program's streams would hide its races. */
		fill_on_stream(block, used, byte, own);
		driver.stream_wait(own);
		driver.stream_destroy(own);
	}
}

/* Asks the driver for the size, so that nothing is written that it did not hand out. */
static bool measure(struct block *block)
{
	int capturing = 0, managed = 0;
	char *start;

	if (block->memory == STREAM_ORDERED && driver.is_capturing)
		driver.is_capturing(block->stream, &capturing);
	if (capturing || driver.range(&start, &block->size, block->start) || start != block->start)
		return false;
	if (block->size > LARGEST_MANAGED_FILL && driver.attribute)
		driver.attribute(&managed, POINTER_IS_MANAGED, block->start);
	return !managed;
}

/* A `wanted` size of 0 means all of the block. */
static void fill_block(struct block *block, bool frees, size_t wanted)
{
	int mode = CAPTURE_MODE_RELAXED;
	void *owner = NULL;
	bool pushed;

	/* Otherwise our calls would spoil a graph that some stream is capturing. */
	if (driver.exchange_capture_mode)
		driver.exchange_capture_mode(&mode);
	if (block->memory == DEVICE && driver.attribute)
		driver.attribute((void *)&owner, POINTER_CONTEXT, block->start);
	pushed = owner && driver.context_push(owner) == 0;
	/* Freeing waits for the kernels that still use the memory, so the fill must too. */
	if (measure(block) && (!frees || block->memory == STREAM_ORDERED || !driver.context_wait()))
		fill(block, wanted && wanted < block->size ? wanted : block->size,
		     frees ? freed_byte : fresh_byte);
	if (pushed)
		driver.context_pop(&owner);
	if (driver.exchange_capture_mode)
		driver.exchange_capture_mode(&mode);
}

static void observe(const struct memory_call *kind, const struct driver_call *call, bool per_thread)
{
	void **arguments = call->parameters;
	size_t *size = kind->size_at ? (size_t *)&arguments[kind->size_at] : NULL;
	struct block block = {.memory = kind->memory};

	if (kind->stream_at)
		block.stream = arguments[kind->stream_at];
	if (per_thread && !block.stream)
		block.stream = PER_THREAD_STREAM;
	if (kind->frees) {
		block.start = call->leaving || only_clears ? NULL : arguments[0];
	} else if (!call->leaving) {
		*call->note = size && !only_clears ? *size : 0;
		if (size && *call->note && *size < SIZE_MAX - PADDING)
			*size += PADDING;
	} else if (*call->result == 0) {
		block.start = *(char **)arguments[0];
	}
	if (block.start)
		fill_block(&block, kind->frees, kind->frees ? 0 : *call->note);
}

/* NULL for any other call. */
static const struct memory_call *find_memory_call(const struct driver_call *call)
{
	if (!call_starts(call, "cuMem"))
		return NULL;
	for (size_t i = 0; i < sizeof(memory_calls) / sizeof(*memory_calls); i++)
		if (call_is(call, memory_calls[i].function))
			return &memory_calls[i];
	return NULL;
}

void fill_observe(const struct driver_call *call)
{
	const struct memory_call *kind = find_memory_call(call);

	if (kind)
		observe(kind, call, strstr(call->function, "_ptsz") != NULL);
}

size_t *device_allocation_size(const struct driver_call *call)
{
	const struct memory_call *kind = find_memory_call(call);

	if (!kind || !kind->size_at || kind->memory == PINNED)
		return NULL;
	return (size_t *)call->parameters + kind->size_at;
}
