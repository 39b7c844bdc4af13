#include "base/clock.h"

#include <sys/random.h>
#include <time.h>
#include <unistd.h>

double clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void clock_sleep(double seconds)
{
	struct timespec length = {.tv_sec = (time_t)seconds};

	length.tv_nsec = (long)((seconds - (double)length.tv_sec) * 1e9);
	nanosleep(&length, NULL);
}

uint64_t random_bits(void)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		bits = ((uint64_t)(clock_now() * 1e9) + (uint64_t)getpid()) * 0x9e3779b97f4a7c15ULL;
	return bits;
}
