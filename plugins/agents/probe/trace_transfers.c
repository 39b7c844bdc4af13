/* What a copy or a memset reads and writes. */
#include "agents/probe/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
	MEMORY_HOST = 1,
	MEMORY_DEVICE = 2,
	MEMORY_ARRAY = 3,
	POINTER_CONTEXT = 1,
	POINTER_MEMORY_TYPE = 2,
};

/* Where the members of one side of a CUDA_MEMCPY2D or 3D are, in words. */
struct layout {
	int type, pitch, side, dimensions;
};
static const struct layout flat = {2, 6, 7, 2}, solid = {4, 9, 11, 3};

static struct {
	int (*attribute)(void *value, int attribute, uint64_t address);
	int (*range)(uint64_t *start, size_t *size, uint64_t address);
	int (*context)(void **context);
} driver;

bool transfers_start(void)
{
	return (driver.attribute = driver_function("cuPointerGetAttribute")) &&
	       (driver.range = driver_function("cuMemGetAddressRange_v2")) &&
	       (driver.context = driver_function("cuCtxGetCurrent"));
}

static bool is_on_device(uint64_t address)
{
	unsigned type = 0;

	return address && !driver.attribute(&type, POINTER_MEMORY_TYPE, address) &&
	       type == MEMORY_DEVICE;
}

/* A module's variables were never allocated. */
static bool find_variable(uint64_t address, struct allocation *found)
{
	void *owner = NULL, *current = NULL;
	size_t size;

	if (driver.attribute((void *)&owner, POINTER_CONTEXT, address) ||
	    driver.context(&current) || owner != current ||
	    driver.range(&found->start, &size, address))
		return false;
	found->end = found->start + size;
	return true;
}

/* False for the host's memory. */
static bool add_side(struct operands *out, struct region region)
{
	if (!is_on_device(region.start))
		return false;
	region.slot = region.overwritten;
	if (region.size && (allocation_find(region.start, out->context, &region.allocation) ||
			    find_variable(region.start, &region.allocation)))
		operands_add(out, region);
	return true;
}

static void put_call(struct operands *out, const char *name, uint64_t size, uint32_t value)
{
	fprintf(out->calls, "call 0 %s %" PRIx64 " 0 0 0 0 0 0 4 %x\n", name, size, value);
}

static void describe_copy(struct region to, struct region from, struct operands *out)
{
	bool reads = add_side(out, from), writes = add_side(out, to);

	out->kind = !reads ? "upload" : writes ? "copy" : "download";
	put_call(out, "memcpy", to.size, 0);
}

static struct region side_of(const uint64_t *copy, const struct layout *layout, bool target)
{
	const uint64_t *side = copy + (target ? layout->side : 0);
	const uint64_t *extent = copy + 2L * layout->side;
	uint32_t type = (uint32_t)side[layout->type];
	uint64_t pitch = side[layout->pitch], depth = layout->dimensions == 3 ? extent[2] : 1;
	uint64_t layer = layout->dimensions == 3 ? pitch * side[layout->pitch + 1] : 0;

	if (type == MEMORY_HOST || type == MEMORY_ARRAY || !extent[1] || !depth)
		return (struct region){.overwritten = target};
	return (struct region){side[layout->type + 2] + side[0] + side[1] * pitch + side[2] * layer,
			       extent[0] + (extent[1] - 1) * pitch + (depth - 1) * layer,
			       .overwritten = target};
}

void transfer_describe_copy(const uint64_t *copy, struct operands *out)
{
	describe_copy(side_of(copy, &solid, true), side_of(copy, &solid, false), out);
}

static void describe_set(uint64_t start, uint64_t size, uint32_t value, struct operands *out)
{
	add_side(out, (struct region){start, size, .overwritten = true});
	out->kind = "copy";
	put_call(out, "memset", size, value);
}

void transfer_describe_set(const uint64_t *set, struct operands *out)
{
	uint64_t pitch = set[1], element = set[2] >> 32, width = set[3], height = set[4];

	describe_set(set[0], width * element + (height ? height - 1 : 0) * pitch, (uint32_t)set[2],
		     out);
}

/* cuMemsetD8 has the address, value and count; cuMemsetD2D8 a pitch second and a height last. */
static void describe_set_call(const char *variant, const uint64_t *words, struct operands *out)
{
	bool rows = strncmp(variant, "2D", 2) == 0;
	unsigned long bits = strtoul(variant + (rows ? 2 : 0), NULL, 10);
	uint64_t value = words[1 + rows] & ((1ULL << bits) - 1);

	transfer_describe_set((uint64_t[]){words[0], words[1], value | (uint64_t)bits / 8 << 32,
					   words[2 + rows], rows ? words[4] : 1},
			      out);
}

bool transfer_describe_call(const struct driver_call *call, struct operands *out)
{
	static const char *const linear[] = {
		"cuMemcpy",     "cuMemcpyAsync",     "cuMemcpyHtoD", "cuMemcpyHtoDAsync",
		"cuMemcpyDtoH", "cuMemcpyDtoHAsync", "cuMemcpyDtoD", "cuMemcpyDtoDAsync"};
	const uint64_t *words = call->parameters, *const *copy = call->parameters;

	for (size_t i = 0; i < sizeof(linear) / sizeof(*linear); i++)
		if (call_is(call, linear[i])) {
			describe_copy((struct region){words[0], words[2], .overwritten = true},
				      (struct region){words[1], words[2]}, out);
			return true;
		}
	if (call_starts(call, "cuMemsetD"))
		describe_set_call(call->function + strlen("cuMemsetD"), words, out);
	else if (call_starts(call, "cuMemcpy2D") && *copy)
		describe_copy(side_of(*copy, &flat, true), side_of(*copy, &flat, false), out);
	else if ((call_is(call, "cuMemcpy3D") || call_is(call, "cuMemcpy3DAsync")) && *copy)
		transfer_describe_copy(*copy, out);
	else
		return false;
	return true;
}
