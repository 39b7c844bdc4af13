/*
 * A shell asks its own script what follows each child that fails, however that child was built and
 * however it ended. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/programs.h"
#include "agents/fence/children.h"
#include "agents/fence/shell.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with its subshells. */
static struct {
	bool any_failed;
	bool may_skip;      /* after some failure */
	bool in_doubt;      /* after the latest, which may have been no more than a question */
	int helpers_status; /* as the shell would pass it on, if that end was a failure after all */
} * shell;

bool shell_init(void)
{
	void *shared;

	if (!starts_with_any(program_invocation_short_name, SHELLS))
		return false;
	shared = mmap(NULL, sizeof(*shell), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	shell = shared == MAP_FAILED ? NULL : shared;
	return shell;
}

bool shell_weigh_failure(struct child *child)
{
	struct script_fate fate = script_fate(getpid(), child->name, child->words);
	bool asks = name_is_among(child->name, " grep egrep pgrep which ls git nvidia-smi ");

	child->is_no_condition = !fate.repeats && !fate.may_skip && !fate.unknown;
	if (fate.ignored)
		return false;
	shell->in_doubt = fate.unknown || fate.may_skip || fate.skips;
	/* Never written back as false, since subshells run side by side. */
	if (!asks)
		shell->any_failed = true;
	if (fate.skips || (shell->in_doubt && !asks))
		shell->may_skip = true;
	return true;
}

void shell_note_helpers_end(int status)
{
	if (shell)
		shell->helpers_status = child_status(status);
}

static bool has_unfinished_job(void)
{
	siginfo_t unused;

	/* It may have yet to start its program. */
	return children_any_unfinished() ||
	       waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool shell_gave_up(int status)
{
	if (!shell)
		return false;
	if ((status || shell->any_failed) && script_may_drop_jobs(has_unfinished_job()))
		return true;
	if (!status)
		return shell->may_skip;
	/* A script that another one starts may be a question, whose answer is no. */
	return shell->may_skip || shell->in_doubt || status == shell->helpers_status ||
	       (!shell->any_failed && !program_is_among(getppid(), SHELLS) &&
		script_has_early_exit());
}
