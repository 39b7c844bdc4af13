#include "exec/strays.h"

#include "base/clock.h"
#include "base/proctree.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MOST_ROUNDS = 200
};

static struct intvec inherited;

void strays_adopt(void)
{
	inherited.len = 0;
	proctree_children(getpid(), &inherited);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Keepers and our other helpers are forks of this program; a zombie has no program. */
static bool is_stray(pid_t pid)
{
	char *link = xasprintf("/proc/%d/exe", pid);
	struct stat ours, theirs;
	bool stray = stat(link, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 &&
		     (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);

	free(link);
	VEC_EACH (known, &inherited)
		stray &= *known != pid;
	return stray;
}

void strays_kill(void)
{
	int quiet_rounds = 0;

	/* The keeper's child is dying too, and hands us its own children a moment later. */
	for (int round = 0; round < MOST_ROUNDS && quiet_rounds < 5; round++) {
		struct intvec children = {0};

		quiet_rounds++;
		proctree_children(getpid(), &children);
		VEC_EACH (pid, &children) {
			if (!is_stray(*pid))
				continue;
			proctree_signal(*pid, SIGKILL);
			quiet_rounds = 0;
		}
		VEC_RELEASE(&children);
		clock_sleep(0.01);
	}
}
