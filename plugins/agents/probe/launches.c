/* Records the launch that left the first sticky error, with the host stack that made it. */
#include "agents/probe/probe.h"

#include "agents/common/stack.h"
#include "agents/common/sticky.h"

#include <execinfo.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_bool spoiled; /* after a sticky error, every launch fails */
static char record_path[PATH_MAX];
static int (*synchronize)(void);

bool launches_start(const char *dir)
{
	snprintf(record_path, sizeof(record_path), "%s/launch.%d", dir, getpid());
	synchronize = driver_function("cuCtxSynchronize");
	return synchronize != NULL;
}

static void write_record(const char *kernel, int error)
{
	struct stack stack;
	char *head;

	if (asprintf(&head, "launch 1\nerror %d\nkernel %s\n", error, kernel ? kernel : "") < 0)
		return;
	stack.depth = backtrace(stack.returns, MOST_FRAMES);
	stack_record(record_path, head, &stack);
	free(head);
}

void launches_observe(const struct driver_call *call)
{
	static __thread const char *symbol;
	bool graph = call_starts(call, "cuGraphLaunch");
	bool kernel = call_starts(call, "cuLaunchKernel") ||
		      (call_starts(call, "cuLaunchCooperativeKernel") &&
		       !strstr(call->function, "MultiDevice"));
	int result;

	if (kernel && !call->leaving)
		symbol = call->symbol;
	if (!call->leaving || !call->result)
		return;
	/* A graph need not block, and the next launch must not take its blame. */
	result = graph && !*call->result ? synchronize() : *call->result;
	if (result_is_sticky(result) && !atomic_exchange(&spoiled, true) && (graph || kernel))
		write_record(kernel ? symbol : NULL, result);
}
