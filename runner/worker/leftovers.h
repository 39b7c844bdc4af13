/* Whether a rerun was helped by a file or folder that the run has made since the test failed. */
#pragma once

#include "base/watch/record.h"
#include "base/watch/watch.h"
#include "worker/target.h"

/* Zeroed watches nothing. */
struct leftovers {
	struct watch_rules rules; /* for the rerun's process */
	struct record_reader reader;
	int64_t since;
};

/* `failed_at` is seconds into the run. */
int leftovers_watch(struct leftovers *leftovers, struct host *host, double failed_at,
		    struct error *err);
/* The first that the process has used, or NULL. */
char *leftovers_find(struct leftovers *leftovers, const struct target *target);
void leftovers_release(struct leftovers *leftovers);
