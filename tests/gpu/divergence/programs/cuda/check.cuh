#pragma once
#include <stdio.h>
#include <stdlib.h>

// Takes a call of the runtime or of the driver: success is 0 for both.
#define CHECK(call) check((int)(call), #call)

static inline void check(int status, const char *call)
{
	if (status == 0)
		return;
	fprintf(stderr, "%s: CUDA error %d\n", call, status);
	exit(2);
}

static inline int blocks(int threads)
{
	return (threads + 127) / 128;
}
