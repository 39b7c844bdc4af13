/*
 * Records the stack of a thread that crashes, or is stopped. The handler stands in for the default
 * action only: the program's own handlers come first, and it dies of the same signal.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* False if nothing will be recorded: `wanted` is no folder, or a sanitizer reports crashes. */
bool crash_init(const char *wanted);
/* Watches this process, but not its forks. */
void crash_watch(bool runs_tests);
/* Has the handler of SIGTERM call this first. */
void crash_when_terminated(void (*record_more)(const char *folder));
/* What the program is told that a signal's handler was. */
sighandler_t crash_disguise(sighandler_t handler);
/* The program has asked for a signal's default action. */
void crash_replace_default(int number);

/* For a handler of another kind. Whether the recorder has taken the signal's default action: */
bool crash_stands_in(int number);
void crash_set_handler(int number, void (*handler)(int, siginfo_t *, void *));
void crash_widen_signal_stack(void);
/* Records the first thread that calls it, and holds up the others. `context` may be NULL. */
void crash_record(int number, void *context);

/* Each agent defines this, since one may stand in front of libc's. */
int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old);
