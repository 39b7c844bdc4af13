/*
 * Records the faulting launch. A core dump aborts the process inside the launch, so each launch is
 * written to a mapped file before it starts, and wiped when it has succeeded.
 */
#include "agents/probe/probe.h"

#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SLOTS = 16, /* launches under way at once */
	SLOT_BYTES = 16384,
	MOST_FRAMES = 48,
	RESULT_DIGITS = 3,
};

#define RECORD_START "launch 1 error "

struct stack {
	void *addresses[MOST_FRAMES];
	const char *modules[MOST_FRAMES];
	uintptr_t offsets[MOST_FRAMES];
	int depth;
};

static char (*slots)[SLOT_BYTES];
static atomic_bool taken[SLOTS];
static atomic_bool spoiled; /* after a sticky error, every launch fails */
static char program[PATH_MAX];
static int (*synchronize)(void);

bool launches_start(const char *dir)
{
	const size_t size = SLOTS * sizeof(*slots);
	char path[PATH_MAX];
	void *mapped = MAP_FAILED;
	int fd;

	snprintf(path, sizeof(path), "%s/launch.%d", dir, getpid());
	fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return false;
	/* Reserved now, as a full disk would later be a SIGBUS. */
	if (posix_fallocate(fd, 0, (off_t)size) == 0)
		mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	slots = mapped;
	synchronize = driver_function("cuCtxSynchronize");
	return mapped != MAP_FAILED && synchronize &&
	       readlink("/proc/self/exe", program, sizeof(program) - 1) > 0;
}

/* dladdr would also search for symbols, which takes milliseconds in a large library. */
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

static void write_record(char *slot, const char *kernel)
{
	struct stack stack = {0};
	int length = snprintf(slot, SLOT_BYTES, RECORD_START "000\nkernel %.4000s\n", kernel);

	stack.depth = backtrace(stack.addresses, MOST_FRAMES);
	dl_iterate_phdr(place_frames, &stack);
	for (int i = 0; i < stack.depth && length < SLOT_BYTES; i++)
		if (stack.modules[i])
			length += snprintf(slot + length, (size_t)(SLOT_BYTES - length),
					   "frame %lx %s\n", (unsigned long)stack.offsets[i],
					   stack.modules[i]);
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

static void enter_launch(const struct driver_call *call, const char *kernel)
{
	*call->note = SLOTS;
	for (unsigned i = 0; i < SLOTS && !spoiled; i++)
		if (!atomic_exchange(&taken[i], true)) {
			*call->note = i;
			write_record(slots[i], kernel ? kernel : "");
			return;
		}
}

static void leave_launch(uint64_t slot, int result)
{
	char digits[16];

	if (is_sticky(result) && !atomic_exchange(&spoiled, true)) {
		snprintf(digits, sizeof(digits), "%03d", result);
		memcpy(slots[slot] + strlen(RECORD_START), digits, RESULT_DIGITS);
		return;
	}
	memset(slots[slot], 0, strlen(slots[slot]));
	taken[slot] = false;
}

void launches_observe(const struct driver_call *call)
{
	bool graph = starts(call->function, "cuGraphLaunch");
	bool kernel = starts(call->function, "cuLaunchKernel") ||
		      (starts(call->function, "cuLaunchCooperativeKernel") &&
		       !strstr(call->function, "MultiDevice"));

	if (!graph && !kernel) {
		if (call->leaving && call->result && is_sticky(*call->result))
			spoiled = true;
	} else if (!call->leaving) {
		enter_launch(call, kernel ? call->symbol : NULL);
	} else if (*call->note < SLOTS) {
		/* A graph need not block, and the next launch must not take its blame. */
		leave_launch(*call->note, graph && !*call->result ? synchronize() : *call->result);
	}
}
