/* What a process hands down to its children beside its variables: limits, processors and modes. */
#pragma once

#include "base/alloc.h"

#include <sched.h>
#include <sys/resource.h>

struct inheritance {
	struct rlimit limits[RLIM_NLIMITS];
	cpu_set_t processors;
	int niceness;
	mode_t umask;
};

/*
 * False when our children could not stand in for that process's: it has another user, root folder
 * or namespace, or a debugger is following it.
 */
bool inheritance_read(pid_t pid, struct inheritance *out);
/* To this process. */
void inheritance_apply(const struct inheritance *inheritance);
