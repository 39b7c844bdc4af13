/* Turning what the tasks left into the results of one run. */
#pragma once

#include "cluster/array.h"
#include "model/folder.h"
#include "session/session.h"

/* All of it is borrowed. */
struct gathering {
	const char *out; /* not held by the caller */
	size_t kept;     /* runs in `out` that stay */
	const struct session_options *options;
	const struct revision *revision;
	const char *history; /* where --record adds the shards */
};

/*
 * Merges the shards into `out`, with the doubts as notes in its journal. `results` holds a run even
 * when no shard came back. The caller releases it and `folder` whatever the result.
 */
int gather_shards(const struct gathering *gathering, const struct array_end *end,
		  struct folder *folder, struct results *results, struct error *err);
