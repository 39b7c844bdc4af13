/*
 * Asking debuggers about a failure. These block, so they run in a child with a deadline. What they
 * print joins the attempt's output, where the log reader understands it.
 */
#pragma once

#include "diagnose/tools.h"

#include <sys/types.h>

/* Where an ended command's processes may have left dumps and records. */
struct fault_scene {
	const char *dir;
	int pid; /* the only process that matters; 0 for any */
	int wait_status;
	const char *memos; /* a folder that all inspections of the run share */
	bool interpreted; /* the interpreter has reported any crash itself, but for the native stack
			   */
	time_t stopped_at; /* if not 0, the records of processes that were stopped since then count
			    */
};

/* Quick: whether inspect_fault would find anything. */
bool fault_left_traces(const struct fault_scene *scene);
/* Reads the GPU core dumps and the records of a faulting launch or a crash, then removes them. */
void inspect_fault(const struct toolbox *tools, const struct fault_scene *scene);
/* Appends the Python stacks that the process recorded as SIGTERM ended it, if it did. */
void stopped_python_stacks(const char *dir, int pid, struct buf *out);
/* Where `root` and each process under it stand, and whether the GPU or a compiler is busy. Takes
 * up to 25 s, and prints as it goes. False if it could show no stack. */
bool inspect_hang(const struct toolbox *tools, pid_t root);
