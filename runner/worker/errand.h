/* A function that blocks, called in a child process so that the run goes on meanwhile. */
#pragma once

#include "worker/host.h"

struct errand_answer {
	char *problem; /* NULL when all went well */
	char *text;    /* what it has to say, or to show */
	char *name;    /* of what it made, or of the step that failed */
};

struct errand {
	struct process *process;
	struct buf member; /* of the answer, as far as it has come */
	size_t members;
	bool answered; /* or ended without an answer, which is a problem */
	struct errand_answer answer;
};

/*
 * `work` sees a copy of our memory. The child then lives on until the errand is freed, and so do
 * any locks that it has taken. SIGTERM reaches `work` as an interrupt.
 */
NEVER_NULL struct errand *errand_start(struct host *host,
				       void (*work)(void *argument, struct errand_answer *answer),
				       void *argument);
/* Whether the answer is there. */
bool errand_tick(struct errand *errand);
void errand_free(struct errand *errand);
