/* The driver's double: kernels that are host functions, with what the launch trace asks of them. */
#include "driver.h"
#include "fake_gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	RESOURCE_DOMAIN = 3,
	MODULE_LOADED = 6,
	LARGEST_MODULE = 1 << 20,
};

int fake_load_module(const char *path)
{
	struct {
		uint32_t id;
		size_t size;
		char *image;
	} module = {1, 0, malloc(LARGEST_MODULE)};
	FILE *file = fopen(path, "rb");
	int status = file ? fake_set_device(0) : NOT_FOUND;

	if (file) {
		module.size = fread(module.image, 1, LARGEST_MODULE, file);
		fclose(file);
	}
	if (!status)
		fake_notify(RESOURCE_DOMAIN, MODULE_LOADED, (void *[]){NULL, NULL, &module});
	free(module.image);
	return status;
}

static int run(void *parameters)
{
	const struct launch_call *call = parameters;
	fake_kernel *kernel = (fake_kernel *)call->function;

	kernel(*(float **)call->parameters[0], *(float **)call->parameters[1],
	       *(int *)call->parameters[2]);
	return fake_context_status();
}

int fake_run(const char *name, fake_kernel *kernel, float *out, const float *in, int count)
{
	void *parameters[] = {(void *)&out, (void *)&in, &count};

	return fake_trace(
		"cuLaunchKernel", name,
		&(struct launch_call){(void *)kernel, {1, 1, 1, 1, 1, 1}, NULL, parameters}, run);
}

int cuFuncGetParamInfo(const void *function, size_t index, size_t *offset, size_t *size)
{
	*offset = index * sizeof(void *);
	*size = index < 2 ? sizeof(void *) : sizeof(int);
	return function && index < 3 ? 0 : INVALID_VALUE;
}

/* It has no handles but functions', and no graphs. */
static int refuse(void)
{
	return INVALID_VALUE;
}

#define REFUSED(name) int name(void) __attribute__((alias("refuse")))
REFUSED(cuFuncGetName);
REFUSED(cuKernelGetName);
REFUSED(cuKernelGetParamInfo);
REFUSED(cuGraphGetNodes);
REFUSED(cuGraphNodeGetType);
REFUSED(cuGraphKernelNodeGetParams_v2);
REFUSED(cuGraphMemcpyNodeGetParams);
REFUSED(cuGraphMemsetNodeGetParams);
REFUSED(cuGraphChildGraphNodeGetGraph);

static uint64_t scramble(uint64_t bits)
{
	bits = (bits + 1) * 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	return bits ^ bits >> 31;
}

void fake_fingerprint(void **parameters)
{
	const float *start = *(float **)parameters[0], *end = *(float **)parameters[1];
	struct {
		uint64_t hash, wild;
		double square, projections[3];
		uint64_t address;
	} *print = *(void **)parameters[2];

	for (uint64_t at = 0; start + at < end; at++) {
		uint64_t pair = 0;
		uint32_t word;

		memcpy(&word, &start[at], sizeof(word));
		if (at && (uintptr_t)&start[at] % sizeof(pair))
			memcpy(&pair, &start[at - 1], sizeof(pair));
		for (int range = 3; range < 7; range += 2)
			if (pair - *(uint64_t *)parameters[range] <
			    *(uint64_t *)parameters[range + 1])
				print->address = pair;
		print->hash += word ? scramble(at << 32 | word) : 0;
		print->square += (double)start[at] * start[at];
		for (int i = 0; i < 3; i++)
			print->projections[i] +=
				scramble(at) >> (63 - i) & 1 ? start[at] : -start[at];
	}
}
