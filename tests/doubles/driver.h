/* What the parts of the driver's double share with each other and with CUPTI's. */
#pragma once

#include <stdint.h>

enum {
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	DEVICE_UNAVAILABLE = 46,
	NO_DEVICE = 100,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	ECC_UNCORRECTABLE = 214,
	NOT_FOUND = 500,
	ILLEGAL_ADDRESS = 700,
	UNKNOWN_ERROR = 999,
};

/* CUpti_CallbackData. */
struct traced_call {
	int leaving;
	const char *function;
	void *parameters;
	int *result;
	const char *symbol;
	void *context;
	uint32_t context_id;
	uint64_t *note;
	uint32_t correlation_id;
};

/* The arguments of cuLaunchKernel. */
struct launch_call {
	void *function;
	unsigned dimensions[7];
	void *stream, **parameters, **extra;
	int sticky_error; /* that it is to leave */
};

typedef void tracer(void *user, int domain, uint32_t id, const void *data);
void fake_set_tracer(tracer *function);
void fake_notify(int domain, uint32_t id, const void *data);
/* What the probe's own kernel does, for buffers of ordinary floats. */
void fake_fingerprint(void **parameters);
/* Runs `body` between the two callbacks that CUPTI would make. */
int fake_trace(const char *function, const char *symbol, void *parameters, int (*body)(void *));
/* 0 when the thread has a context that still works. */
int fake_context_status(void);
