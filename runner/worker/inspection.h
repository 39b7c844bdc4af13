/*
 * Finds out where a process stands before it is ended, or what it left once it has ended. All that
 * is found joins its output, where the log reader understands it.
 */
#pragma once

#include "worker/instance.h"

/* A Python agent whose tests are over answers this with a `threads` event. */
#define EXIT_QUESTION_SIGNAL (SIGRTMIN + 6)

enum inspection_step {
	INSPECTION_OVER,
	INSPECTION_ASKING,    /* its Python agents say what its exit waits for */
	INSPECTION_DUMPING,   /* its Python agents print their stacks */
	INSPECTION_DEBUGGING, /* a debugger prints the native ones */
	INSPECTION_RECORDING, /* failing that, its processes record their own */
	INSPECTION_READING,   /* it has ended, and left a dump or a record */
};

struct inspection {
	struct instance *instance;
	enum inspection_step step;
	double until; /* the end of the step */
	struct process *inspector;
	double debugger_seconds;
	bool may_interrupt;
	time_t stopped_at; /* when it began; 0 if it has not, or the records would add nothing */
};

/*
 * For a process that still runs, or has only just been ended by a signal. With `may_interrupt`, a
 * Python program that has no agent gets SIGINT, for the sake of its traceback.
 */
void inspection_begin(struct inspection *inspection, struct instance *instance,
		      double debugger_seconds, bool may_interrupt);
void inspection_begin_at_exit(struct inspection *inspection, struct instance *instance);
/* For a process that has ended. False if it left nothing to read. */
bool inspection_read_traces(struct inspection *inspection, struct instance *instance);
/* Does what is due; call it often. */
bool inspection_is_over(struct inspection *inspection);
/* Gives up on the step under way. */
void inspection_cut_short(struct inspection *inspection);
void inspection_release(struct inspection *inspection);
