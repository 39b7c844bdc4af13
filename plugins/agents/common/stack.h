/* Records of a host stack, which the runner reads once the process has ended. */
#pragma once

enum {
	MOST_FRAMES = 48
};

struct stack {
	void *returns[MOST_FRAMES]; /* innermost first */
	int depth;
};

/* Writes `head` and then the frames; docs/contributing/agents.md has the format. Never allocates,
 * so a signal handler may call it, but only one thread at a time. */
void stack_record(const char *path, const char *head, const struct stack *stack);
