/* What a kernel is launched with. */
#include "agents/probe/trace.h"

#include <inttypes.h>
#include <string.h>

enum {
	EXTRA_BUFFER = 1,
	WORD = sizeof(uint64_t),
	/* Bytes of a struct that is passed by value, at most. */
	SLOTS_FOR_A_PARAMETER = 1 << 15,
};

/* The start of CUlaunchConfig, and the middle of the other calls' arguments. */
struct geometry {
	unsigned dimensions[7];
	void *stream;
};

/* A handle is of a function in one context, or of a kernel in any. */
static struct {
	int (*parameter)(void *handle, size_t index, size_t *offset, size_t *size);
	int (*name)(const char **name, void *handle);
} kinds[2];

bool kernels_start(void)
{
	return (kinds[0].parameter = driver_function("cuFuncGetParamInfo")) &&
	       (kinds[0].name = driver_function("cuFuncGetName")) &&
	       (kinds[1].parameter = driver_function("cuKernelGetParamInfo")) &&
	       (kinds[1].name = driver_function("cuKernelGetName"));
}

/* Notes its buffers, and gives the rest: the value itself, or the hash of a struct. */
static uint64_t describe_parameter(const char *bytes, size_t size, unsigned index,
				   struct operands *out, bool *strays)
{
	uint64_t hash = 0, word = 0;

	for (size_t at = 0; at < size; at += WORD) {
		struct region region = {.slot = index * SLOTS_FOR_A_PARAMETER + (unsigned)at};

		word = 0;
		memcpy(&word, bytes + at, size - at < WORD ? size - at : WORD);
		if (size - at >= WORD && allocation_find(word, out->context, &region.allocation)) {
			region.start = word;
			operands_add(out, region);
		}
		/* Such as a variable's, or a peer's. A struct may have junk in its padding. */
		*strays |= size == WORD && !region.start && looks_like_address(word);
		if (region.start || looks_like_address(word))
			word = size == WORD;
		hash = mix_word(hash + 1, word);
	}
	return size <= WORD ? word : hash;
}

static const char *packed_parameters(void *const *extra)
{
	for (; extra && *extra; extra += 2)
		if ((uintptr_t)*extra == EXTRA_BUFFER)
			return extra[1];
	return NULL;
}

void kernel_describe(const struct kernel_launch *launch, const char *name, struct operands *out)
{
	void *handle = launch->function ? launch->function : launch->kernel;
	const char *packed = packed_parameters(launch->extra);
	bool strays = false;
	size_t offset, size;
	int kind = kinds[0].parameter(handle, 0, &offset, &size) != 0;

	if (!name && kinds[kind].name(&name, handle) && kinds[!kind].name(&name, handle))
		name = "?";
	fprintf(out->calls, "call %" PRIxPTR " %s", (uintptr_t)handle, name);
	for (int i = 0; i < 7; i++)
		fprintf(out->calls, " %x", launch->dimensions[i]);
	for (unsigned index = 0; (packed || launch->parameters) &&
				 kinds[kind].parameter(handle, index, &offset, &size) == 0;
	     index++)
		fprintf(out->calls, " %zx %" PRIx64, size,
			describe_parameter(packed ? packed + offset : launch->parameters[index],
					   size, index, out, &strays));
	fputc('\n', out->calls);
	if (strays)
		operands_note_indirect(out);
}

bool kernel_describe_call(const struct driver_call *call, struct operands *out)
{
	const struct {
		void *function;
		struct geometry geometry;
		void **parameters, **extra;
	} *plain = call->parameters;
	const struct {
		const struct geometry *geometry;
		void *function;
		void **parameters, **extra;
	} *extended = call->parameters;
	const struct geometry *geometry;
	struct kernel_launch launch;

	if (call_is(call, "cuLaunchKernelEx") && extended->geometry) {
		geometry = extended->geometry;
		launch = (struct kernel_launch){
			extended->function, {0}, extended->parameters, extended->extra};
	} else if (call_is(call, "cuLaunchKernel") || call_is(call, "cuLaunchCooperativeKernel")) {
		geometry = &plain->geometry;
		launch = (struct kernel_launch){plain->function,
						{0},
						plain->parameters,
						call_is(call, "cuLaunchKernel") ? plain->extra
										: NULL};
	} else {
		return false;
	}
	memcpy(launch.dimensions, geometry->dimensions, sizeof(launch.dimensions));
	out->kind = "kernel";
	out->stream = geometry->stream                  ? geometry->stream
		      : strstr(call->function, "_ptsz") ? PER_THREAD_STREAM
							: LEGACY_STREAM;
	kernel_describe(&launch, call->symbol, out);
	return true;
}
