/* Whether a rerun was helped by a file or folder that the run has made. */
#pragma once

#include "base/watch/record.h"
#include "base/watch/watch.h"
#include "model/attempt.h"
#include "schedule/order.h"
#include "worker/aside.h"
#include "worker/target.h"

/* Zeroed watches nothing. Times are those of files. */
struct leftovers {
	struct watch_rules rules; /* for the rerun's process */
	struct record_reader reader;
	int test;
	struct aside aside;   /* has files if the order hides them */
	int64_t began, ended; /* the failure */
	int64_t resumes; /* the run first began, if the failure is from before it was resumed */
	int64_t watched; /* the rerun's process started */
	int64_t fed;     /* it was handed its test, after collecting; or 0 */
};

int leftovers_watch(struct leftovers *leftovers, struct host *host, const struct order *order,
		    struct error *err);
/* Gives an attempt that has ended its `leftover` and `unwatched`. Where only a rerun without
 * the path can tell whether it helped, the host remembers it for that. */
void leftovers_find(struct leftovers *leftovers, const struct target *target,
		    struct attempt *attempt);
/* Once the rerun's processes are gone: returns the files that the order hid. */
void leftovers_put_back(struct leftovers *leftovers);
void leftovers_release(struct leftovers *leftovers);
