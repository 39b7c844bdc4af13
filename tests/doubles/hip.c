/* AMD's HIP runtime; see fake_gpu.h. */
#include "fake_gpu.h"
#include "state.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	INVALID_DEVICE = 101
};

static bool started, active[MOST_GPUS];
static int pending[MOST_GPUS], fault;
static __thread int current;

/* Every call starts the runtime, and fails once a fault has been noticed. */
static int enter(void)
{
	char path[4096];

	if (!started) {
		snprintf(path, sizeof(path), "%s/kfd", getenv("FAKE_GPU_STATE"));
		started = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) >= 0;
	}
	return fault;
}

int hipGetDeviceCount(int *count)
{
	if (!enter())
		*count = state_gpu_count();
	return fault;
}

int hipGetDevice(int *device)
{
	*device = current;
	return enter();
}

int hipSetDevice(int device)
{
	if (device < 0 || device >= state_gpu_count())
		return INVALID_DEVICE;
	current = device;
	return enter();
}

int hipDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
	*flags = 0;
	*is_active = active[device];
	return enter();
}

int hipDeviceSynchronize(void)
{
	if (!enter())
		fault = pending[current];
	if (fault == FAKE_HIP_ABORTS) {
		fputs("Memory access fault by GPU node-1 (Agent handle: 0x55aa00) on address "
		      "0x7f0000. "
		      "Reason: Page not present or supervisor privilege.\n",
		      stderr);
		abort();
	}
	return fault;
}

int fake_hip_launch(int error)
{
	active[current] = true;
	pending[current] = pending[current] ? pending[current] : error;
	return enter();
}
