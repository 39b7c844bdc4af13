/*
 * The probe: the driver loads it through CUDA_INJECTION64_PATH, and CUPTI then shows it every
 * driver call. It declares the little that it needs of both, so that it builds without the toolkit.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	CAPTURE_MODE_RELAXED = 2
};

#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

/* CUpti_CallbackData. Each call is seen twice: on entering and on leaving. */
struct driver_call {
	int leaving;
	const char *function;
	void *parameters;
	const int *result;  /* on leaving */
	const char *symbol; /* the kernel, for a launch */
	void *context;
	uint32_t context_id;
	uint64_t *note; /* ours, from entering to leaving */
	uint32_t correlation_id;
};

bool call_starts(const struct driver_call *call, const char *prefix);
/* Whether the call is `name`, perhaps with a version or for per-thread streams. */
bool call_is(const struct driver_call *call, const char *name);

/* An entry point of the driver, or NULL. */
void *driver_function(const char *name);

/* A faulting launch is written to DIR/launch.PID; docs/contributing/agents.md has the format. */
bool launches_start(const char *dir);
void launches_observe(const struct driver_call *call);

/* The steps go to DIR/steps.PID.RANK. False if the driver is older than CUDA 12.4. */
bool trace_start(const char *dir);
void trace_observe(const struct driver_call *call);
/* For each module as it is loaded. */
void trace_module(const void *cubin, size_t size);

/* `pattern` is "junk", "nan" or "zero". False if the driver lacks what filling needs. */
bool fill_start(const char *pattern);
void fill_observe(const struct driver_call *call);
/* The size argument of a call that allocates device memory; NULL for any other call. */
size_t *device_allocation_size(const struct driver_call *call);

/* The length of `seed` chooses the pads. */
bool shift_start(const char *seed);
void shift_observe(const struct driver_call *call);
