/* Says what was running when a signal or the deadline stopped the run, and where it stood. */
#pragma once

#include "worker/target.h"

/* What follows this line in a process's output is where it stood. */
#define INTERRUPTION_MARK "\nculprit: the run was stopped here\n"

/* Such as "at a.py:4 in wait, from a.py:9 in test_it". NULL if the output holds no stack. */
char *interruption_place(const struct target *target, struct span output);
/* Such as "waiting for `sleep 60`": the program that `root` started last. NULL if none runs. */
char *interruption_program(pid_t root);
/*
 * Takes over `what`, such as "`test_it` was still running". `place` may be NULL. With `counts`, the
 * run lacks a result for it.
 */
void interruption_add(struct host *host, char *what, double seconds, const char *place,
		      bool counts);
/* Gives the run a note for each, the longest first. */
void interruptions_tell(struct host *host, struct run *run);
