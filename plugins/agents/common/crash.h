/*
 * Records the stack of a thread that crashes. The handler stands in for the default action only:
 * the program's own handlers come first, and it dies of the same signal.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* False if nothing will be recorded: `wanted` is no folder, or a sanitizer reports crashes. */
bool crash_init(const char *wanted);
/* Watches this process, but not its forks. */
void crash_watch(bool runs_tests);
/*
 * Steps in front of the handlers that were just installed, which must only print a report. Of
 * threads that crash together, one then gets to make it in peace.
 */
void crash_go_first(void);
/* What the program is told that a signal's handler was. */
sighandler_t crash_disguise(sighandler_t handler);
/* The program has asked for a signal's default action. */
void crash_replace_default(int number);

/* Each agent defines this, since one may stand in front of libc's. */
int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old);
