/* Records the launch that left the first sticky error, with the host stack that made it. */
#include "agents/probe/probe.h"

#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_FRAMES = 48
};

struct stack {
	void *addresses[MOST_FRAMES];
	const char *modules[MOST_FRAMES];
	uintptr_t offsets[MOST_FRAMES];
	int depth;
};

static atomic_bool spoiled; /* after a sticky error, every launch fails */
static char program[PATH_MAX], record_path[PATH_MAX];
static int (*synchronize)(void);

bool launches_start(const char *dir)
{
	snprintf(record_path, sizeof(record_path), "%s/launch.%d", dir, getpid());
	synchronize = driver_function("cuCtxSynchronize");
	return synchronize && readlink("/proc/self/exe", program, sizeof(program) - 1) > 0;
}

/* Makes each address an offset in its module's file, which outlasts the process. */
static int place_frames(struct dl_phdr_info *module, size_t size, void *argument)
{
	struct stack *stack = argument;

	for (int s = 0; s < module->dlpi_phnum; s++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[s];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		for (int i = 0; i < stack->depth; i++) {
			uintptr_t offset = (uintptr_t)stack->addresses[i] - module->dlpi_addr;

			if (offset - segment->p_vaddr >= segment->p_memsz)
				continue;
			stack->modules[i] = *module->dlpi_name ? module->dlpi_name : program;
			stack->offsets[i] = offset;
		}
	}
	return 0;
}

static void write_record(const char *kernel, int error)
{
	int fd = open(record_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct stack stack = {0};

	if (fd < 0)
		return;
	dprintf(fd, "launch 1\nerror %d\nkernel %s\n", error, kernel ? kernel : "");
	stack.depth = backtrace(stack.addresses, MOST_FRAMES);
	dl_iterate_phdr(place_frames, &stack);
	for (int i = 0; i < stack.depth; i++)
		if (stack.modules[i])
			dprintf(fd, "frame %lx %s\n", (unsigned long)stack.offsets[i],
				stack.modules[i]);
	close(fd);
}

static bool starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_sticky(int error)
{
	return error == 226 || error == 700 || error == 702 || error == 710 ||
	       (error >= 714 && error <= 719) || error == 721;
}

void launches_observe(const struct driver_call *call)
{
	static __thread const char *symbol;
	bool graph = starts(call->function, "cuGraphLaunch");
	bool kernel = starts(call->function, "cuLaunchKernel") ||
		      (starts(call->function, "cuLaunchCooperativeKernel") &&
		       !strstr(call->function, "MultiDevice"));
	int result;

	if (kernel && !call->leaving)
		symbol = call->symbol;
	if (!call->leaving || !call->result)
		return;
	/* A graph need not block, and the next launch must not take its blame. */
	result = graph && !*call->result ? synchronize() : *call->result;
	if (is_sticky(result) && !atomic_exchange(&spoiled, true) && (graph || kernel))
		write_record(kernel ? symbol : NULL, result);
}
