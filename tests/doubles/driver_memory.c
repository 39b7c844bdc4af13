/* The driver's double: memory that a program can read. It is host memory, zeroed and never reused.
 */
#include "driver.h"
#include "fake_gpu.h"

#include <stdlib.h>
#include <string.h>

enum {
	MOST_BLOCKS = 1024,
	NEIGHBOUR_BYTES = 4096, /* what an over-read lands in */
	POINTER_MEMORY_TYPE = 2,
	MEMORY_DEVICE = 2,
};

struct block {
	char *start;
	size_t size;
};

struct allocation {
	void **address;
	size_t size;
};

struct transfer {
	void *to;
	const void *from;
	size_t size;
};

static struct block blocks[MOST_BLOCKS];
static int block_count;

static int allocate(void *parameters)
{
	struct allocation *wanted = parameters;
	int status = fake_context_status();

	if (status)
		return status;
	if (block_count == MOST_BLOCKS)
		return OUT_OF_MEMORY;
	*wanted->address = calloc(1, wanted->size + NEIGHBOUR_BYTES);
	blocks[block_count++] = (struct block){*wanted->address, wanted->size};
	return 0;
}

static int release(void *parameters)
{
	return cuCtxSynchronize();
}

int fake_allocation_count(void)
{
	return block_count;
}

int cuMemAlloc_v2(void **address, size_t size)
{
	return fake_trace(__func__, NULL, &(struct allocation){address, size}, allocate);
}

int cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
	return fake_trace(__func__, NULL, &(struct allocation){address, size}, allocate);
}

int cuMemFree_v2(void *address)
{
	return fake_trace(__func__, NULL, &address, release);
}

int cuMemFreeHost(void *address)
{
	return fake_trace(__func__, NULL, &address, release);
}

int cuMemGetAddressRange_v2(void **start, size_t *size, const char *address)
{
	for (const struct block *block = blocks; block < blocks + block_count; block++)
		if (address >= block->start && address < block->start + block->size) {
			*start = block->start;
			*size = block->size;
			return 0;
		}
	return NOT_FOUND;
}

/* It knows only the type of memory, and takes all of its own for the device's. */
int cuPointerGetAttribute(unsigned *value, int attribute, const char *address)
{
	if (attribute != POINTER_MEMORY_TYPE ||
	    cuMemGetAddressRange_v2(&(void *){0}, &(size_t){0}, address))
		return INVALID_VALUE;
	*value = MEMORY_DEVICE;
	return 0;
}

static int copy(void *parameters)
{
	const struct transfer *transfer = parameters;

	memcpy(transfer->to, transfer->from, transfer->size);
	return cuCtxSynchronize();
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
	return fake_trace(__func__, NULL, &(struct transfer){to, from, size}, copy);
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t size)
{
	return fake_trace(__func__, NULL, &(struct transfer){to, from, size}, copy);
}

int cuMemsetD8Async(void *address, unsigned char byte, size_t size, void *stream)
{
	memset(address, byte, size);
	return fake_context_status();
}

int cuStreamCreate(void **stream, unsigned flags)
{
	*stream = blocks;
	return fake_context_status();
}

int cuStreamSynchronize(void *stream)
{
	return fake_context_status();
}

int cuStreamDestroy_v2(void *stream)
{
	return 0;
}
