/* The processes that a program was started through, as /proc shows them. */
#pragma once

#include "base/strvec.h"

#include <sys/types.h>

struct lineage {
	struct intvec pids;    /* its own first */
	struct buf shell_text; /* the words of the shells above it, and the scripts that they run */
	bool has_interpreter;  /* of another language, such as Python */
	struct strvec libraries; /* that those have loaded */
};

/* Stops below this process, or else at the top. */
void lineage_read(struct lineage *lineage, pid_t pid);
void lineage_release(struct lineage *lineage);
