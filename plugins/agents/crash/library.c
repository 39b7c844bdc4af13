/* crash.so is the recorder of crashes alone, for the Python agent to load. */
#include "agents/common/crash.h"

#include <stddef.h>

/* Called again in each fork that runs tests. */
__attribute__((visibility("default"))) void culprit_watch_crashes(const char *folder);
void culprit_watch_crashes(const char *folder)
{
	if (!crash_init(folder))
		return;
	/* The signal stack of Python's faulthandler has no room for the unwinder. */
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
	crash_watch(true);
}

__attribute__((visibility("default"))) void culprit_go_first(void);
void culprit_go_first(void)
{
	crash_go_first();
}

int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return sigaction(number, action, old);
}
