#include "cluster/cutoff.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "model/journal.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* An older SIGCONT only ended a suspension: by now, Slurm would have sent SIGKILL. */
#define RECENT_SECONDS 30.0
#define SIGTERM_SECONDS 5.0 /* the longest that it is expected to lag behind */

static char journal[PATH_MAX];
static volatile off_t length = -1;
static volatile double noted_at;

static bool is_noted(void)
{
	return length >= 0 && clock_now() < noted_at + RECENT_SECONDS;
}

static void on_continue(int number)
{
	int saved = errno;
	struct stat status;

	/* Slurm may repeat the pair of signals while we wind down. */
	if (!(interrupt_signal() && is_noted()) && stat(journal, &status) == 0) {
		length = status.st_size;
		noted_at = clock_now();
	}
	errno = saved;
}

void cutoff_watch(const char *folder)
{
	struct sigaction action = {.sa_handler = on_continue, .sa_flags = SA_RESTART};

	snprintf(journal, sizeof(journal), "%s/" JOURNAL_NAME, folder);
	sigaction(SIGCONT, &action, NULL);
}

int cutoff_apply(struct error *err)
{
	/* Losing its last test may have ended the run before our own SIGTERM came. */
	while (!interrupt_signal() && length >= 0 && clock_now() < noted_at + SIGTERM_SECONDS)
		clock_sleep(0.05);
	if (!interrupt_signal() || !is_noted())
		return 0;
	return truncate(journal, length) ? error_errno(err, "cannot write %s", journal) : 0;
}
