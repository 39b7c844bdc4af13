/* What the threads of a process tree are doing, as /proc shows it. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

enum thread_wait {
	WAIT_UNKNOWN, /* it runs, or the kernel does not say */
	WAIT_WITHIN,  /* for time to pass, or for another thread or process */
	WAIT_OUTSIDE, /* for a disk, a driver or a server */
};

struct thread {
	pid_t process, id;
	bool of_driver; /* one of the GPU driver's, which poll for as long as the process lives */
	enum thread_wait wait;
	double limit; /* seconds until the wait ends by itself, at most; may be INFINITY */
	double cpu;
	uint64_t waits, transfers, bytes; /* so far */
};

struct threads {
	struct thread *items;
	size_t len, cap;
};

/* Appends those of `root` and of its descendants. */
void threads_read(pid_t root, struct threads *threads);
