/*
 * A run's private folder, with the agents in it. It goes when the runner does, however that ends.
 * If the runner is killed, a janitor first undoes what the ledgers in it list.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct scratch {
	char *path;
	char *agents;
	pid_t janitor;
	int lifeline; /* the janitor cleans up when this closes */
	int folders;
};

int scratch_create(struct scratch *scratch, struct error *err);
/* The path of a folder inside that nothing uses yet. It is not made. */
NEVER_NULL char *scratch_new_path(struct scratch *scratch);
void scratch_release(struct scratch *scratch);
