/* Carries out orders, side by side, and yields news of them. It decides nothing about tests. */
#pragma once

#include "schedule/order.h"
#include "worker/host.h"

/* The most that a debugger may take once the run is being stopped. */
#define LONGEST_LAST_LOOK_SECONDS 2.0

struct executor;

/* Starts looking for GPUs, and makes the run's private folder. */
int executor_new(struct executor **out, const struct host_options *options, struct error *err);
/* Kills whatever still runs. */
void executor_free(struct executor *executor);

/* Takes over `order`, and never blocks. What goes wrong is news. */
void executor_start(struct executor *executor, struct order order);
/* Waits for something to happen, at most until that many seconds into the run, and deals with it.
 */
void executor_wait(struct executor *executor, double until);
/*
 * The run is being stopped from outside. What is cancelled from now on is asked where it stands,
 * and has ended within that many seconds.
 */
void executor_hurry(struct executor *executor, double seconds);
/* Adds notes of what was running then. */
void executor_tell_interruptions(struct executor *executor, struct run *run);
/* The oldest news that has not been taken. The caller releases it. */
bool executor_take(struct executor *executor, struct news *news);
/* Writes the output so far to the logs. */
int executor_flush(struct executor *executor, struct error *err);

const struct toolbox *executor_tools(struct executor *executor);
/* A file that the change's suite named, relative to the root where it is inside. May give NULL. */
char *executor_file_name(const struct executor *executor, const struct suite_spec *suite,
			 const char *file);
/* The framework's own command for these tests of the change, which needs no help from culprit. */
int executor_plain_command(struct executor *executor, const struct suite_spec *suite,
			   const struct intvec *tests, struct method method, const char *cache_dir,
			   struct command *out, struct error *err);
