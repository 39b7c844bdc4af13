/*
 * A shell asks its own script what follows each child that fails, however that child was built and
 * however it ended. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"
#include "agents/fence/shell.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MOST_CHILDREN = 64
};

/* Shared with the shell's forks: its subshells, and its children until they start their program. */
static struct {
	pid_t pid;
	bool any_failed;
	bool skips, may_skip; /* after some failure */
	bool in_doubt;        /* after the latest, which may have been no more than a question */
	int helpers_status; /* as the shell would pass it on, if that end was a failure after all */
	struct rounds rounds;
	struct started_child {
		pid_t pid;
		struct round round;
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
	if (shared == MAP_FAILED)
		return;
	shell = shared;
	shell->pid = getpid();
}

/* As in `timeout -k 5 60 ./unit`, where the script's other lines may have the same first words. */
static char *const *past_passers(char *const argv[])
{
	while (argv[1] && starts_with_any(basename(*argv), PASSERS))
		for (argv++; argv[1] && (**argv == '-' || isdigit((unsigned char)**argv) ||
					 strchr(*argv, '='));)
			argv++;
	return argv;
}

/* The first places are used again and again, since each page that is touched costs time. */
static struct started_child *take_place(pid_t own, bool of_orphan)
{
	for (int at = 0; at < MOST_CHILDREN; at++) {
		struct started_child *child = &shell->children[at];
		pid_t holder = child->pid;
		bool is_free = !holder || holder == own || (of_orphan && kill(holder, 0) != 0);

		if (is_free && __sync_bool_compare_and_swap(&child->pid, holder, own))
			return child;
	}
	return NULL;
}

void shell_starts(char *const argv[])
{
	struct started_child *child;
	pid_t own;

	if (!shell || !argv || !*argv)
		return;
	own = getpid();
	/* The shell itself gives way to the program, and will have no other chance to tell. */
	if (own == shell->pid && shell->may_skip)
		step_leaves(1);
	/* A holder that is gone may only just have been reaped, so its place is the last resort. */
	if (!(child = take_place(own, false)) && !(child = take_place(own, true)))
		return;
	command_line_fill(&child->command, past_passers(argv));
	child->round = rounds_count(&shell->rounds, &child->command);
}

static void weigh_failure(const struct command_line *command, struct round round, int status)
{
	struct script_fate fate = script_fate(getpid(), command);
	bool asks = starts_with_any(command->name, " grep egrep pgrep which ls git nvidia-smi ");

	if (fate.ignored)
		return;
	if (!asks)
		rounds_note_failure(&shell->rounds, round, command->name, status);
	shell->in_doubt = fate.unknown || fate.may_skip || fate.skips;
	shell->any_failed |= !asks;
	shell->skips |= fate.skips;
	shell->may_skip |= fate.skips || (shell->in_doubt && !asks);
}

/* As a server ends when it is no longer needed, or a pipe's writer. */
static bool is_helpers_end(int status)
{
	return WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGPIPE);
}

void shell_reaped(pid_t pid, int status)
{
	for (int at = 0; shell && at < MOST_CHILDREN; at++) {
		struct started_child *child = &shell->children[at];
		struct command_line command;
		struct round round;

		if (child->pid != pid)
			continue;
		command = child->command;
		round = child->round;
		rounds_note_end(&shell->rounds, round);
		child->pid = 0;
		if (is_helpers_end(status))
			shell->helpers_status = 128 + WTERMSIG(status);
		else if (status)
			weigh_failure(&command, round, status);
		return;
	}
}

void shell_ends(void)
{
	if (shell && getpid() == shell->pid)
		rounds_report(&shell->rounds);
}

bool shell_gave_up(int status)
{
	if (!shell)
		return false;
	if (!status)
		return shell->may_skip;
	/* A script that another one starts may be a question, whose answer is no. */
	return shell->may_skip || shell->in_doubt || status == shell->helpers_status ||
	       (!shell->any_failed && !program_is_among(getppid(), SHELLS) &&
		script_has_early_exit());
}
