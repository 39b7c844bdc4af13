/* Process trees, as /proc shows them. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

void proctree_children(pid_t parent, struct intvec *pids);
/* Appends the descendants of `root`, parents before their children. */
void proctree_descendants(pid_t root, struct intvec *pids);
/* Signals `root`, its process group and its descendants. */
void proctree_signal(pid_t root, int number);
/* "exit status 3" or "signal 11 (SIGSEGV)". */
void wait_status_describe(struct buf *out, int wait_status);
