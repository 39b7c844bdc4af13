/* Process trees, as /proc shows them. */
#pragma once

#include "base/strvec.h"

#include <sys/types.h>

struct process_status {
	pid_t parent, group;
	double started; /* seconds after boot; 0 where the kernel does not say */
};
bool process_status_read(pid_t pid, struct process_status *status);
/* The id of the thread's process; the thread's own if that cannot be found. */
pid_t process_of_thread(pid_t thread);
/* Signals its main thread, and lets it run if it was stopped. False if it has no such handler. */
bool process_ask(pid_t pid, int number);
/* Appends its command line. */
void process_words(pid_t pid, struct strvec *words);

void proctree_children(pid_t parent, struct intvec *pids);
/* Appends the descendants of `root`, parents before their children. */
void proctree_descendants(pid_t root, struct intvec *pids);
/* Signals `root`, its process group and its descendants. */
void proctree_signal(pid_t root, int number);
/* "exit status 3" or "signal 11 (SIGSEGV)". */
void wait_status_describe(struct buf *out, int wait_status);
