/*
 * A shell asks its own script what follows each child that fails, however that child was built and
 * however it ended. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/fence/shell.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MOST_CHILDREN = 64
};

/* Shared with the shell's forks: its subshells, and its children until they start their program. */
static struct {
	bool skips;    /* a failure was sure to leave commands out */
	bool may_skip; /* the latest may have */
	struct started_child {
		pid_t pid;
		struct command_line command;
	} children[MOST_CHILDREN];
} * shell;

void shell_init(void)
{
	void *shared;

	if (!starts_with_any(program_invocation_short_name, SHELLS))
		return;
	shared = mmap(NULL, sizeof(*shell), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	shell = shared == MAP_FAILED ? NULL : shared;
}

/* The first places are used again and again, since each page that is touched costs time. */
void shell_starts(char *const argv[])
{
	pid_t own = shell && argv && *argv ? getpid() : 0;

	for (int at = 0; own && at < MOST_CHILDREN; at++) {
		pid_t holder = __sync_val_compare_and_swap(&shell->children[at].pid, 0, own);

		if (!holder || holder == own) {
			command_line_fill(&shell->children[at].command, argv);
			return;
		}
	}
}

void shell_reaped(pid_t pid, int status)
{
	for (int at = 0; shell && at < MOST_CHILDREN; at++) {
		struct started_child *child = &shell->children[at];

		if (child->pid != pid)
			continue;
		if (status) {
			struct script_fate fate = script_fate(getpid(), &child->command);

			shell->skips |= fate.skips && !fate.ignored;
			shell->may_skip = fate.ignored ? shell->may_skip : fate.may_skip;
		}
		child->pid = 0;
		return;
	}
}

bool shell_gave_up(void)
{
	return shell && (shell->skips || shell->may_skip);
}
