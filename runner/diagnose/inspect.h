/*
 * Asking debuggers about a failure. These block, so they run in a child with a deadline. What they
 * print joins the attempt's output, where the log reader understands it.
 */
#pragma once

#include "diagnose/tools.h"

#include <sys/types.h>

/* Quick: whether inspect_fault would find anything that `pids`, or any if empty, left in `dir`. */
bool fault_left_traces(const char *dir, const struct intvec *pids);
/* Reads those GPU core dumps and the probe's record of the faulting launch, then removes them. */
void inspect_fault(const struct toolbox *tools, const char *dir, const struct intvec *pids);
/* Where `root` and each process under it stand, and whether the GPU or a compiler is busy. Takes
 * up to 25 s, and prints as it goes. */
void inspect_hang(const struct toolbox *tools, pid_t root);
