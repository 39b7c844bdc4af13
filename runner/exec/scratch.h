/*
 * A run's private folder, with the agents in it. It goes when the runner does, however that ends.
 * If the runner is killed, a janitor first undoes what the ledgers in it list.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

enum {
	PULSE_LEAD = 200000000 /* nanoseconds by which a killed run's pulse may outlast it */
};

/* A file whose date is to say until when the run lasted. All of it is borrowed. */
struct pulse {
	const char *path; /* NULL for none */
	/* Called in the janitor after a kill, for what to add to the file. */
	void (*last_words)(const void *context, struct buf *out);
	const void *context;
};

struct scratch {
	char *path;
	char *agents;
	struct pulse pulse;
	pid_t janitor;
	int lifeline; /* the janitor cleans up when this closes */
	int folders;
};

int scratch_create(struct scratch *scratch, struct pulse pulse, struct error *err);
/* The path of a folder inside that nothing uses yet. It is not made. */
NEVER_NULL char *scratch_new_path(struct scratch *scratch);
void scratch_release(struct scratch *scratch);
