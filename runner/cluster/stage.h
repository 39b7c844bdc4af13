/*
 * The folder through which the submitter and its tasks talk, so the nodes must share it:
 *   task.sh      what each task runs
 *   history.db   the history as it was at submission
 *   plan.json    its durations, by which all tasks divide the tests, unless --plan names others
 *   shard-I/     the results folder of task I
 *   I.log        what the task, and Slurm, printed
 *   I.json       its receipt: written last, and the only proof that it ran to its end
 */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* Makes a new one inside the results folder `out`, and gives its absolute path. */
char *stage_create(const char *out, struct error *err);
NEVER_NULL char *stage_script_path(const char *stage);
NEVER_NULL char *stage_shard_path(const char *stage, int shard);

/* Each task runs this program, in this folder, with `options`, its own shard, and `command`. */
int stage_write_script(const char *stage, const struct strvec *options, int shards,
		       const struct strvec *command, struct error *err);
/* Copies `history`, which need not exist, and gives the copy's path. */
char *stage_add_history(const char *stage, const char *history, struct error *err);
/* Gives the path of a plan made from `history`; NULL if that fails, and the tests go by name. */
char *stage_add_plan(const char *stage, const char *history);
/* For a task that records: a copy of its own, since SQLite's locks do not hold across nodes. */
char *stage_own_history(const char *stage, int shard, const char *history, struct error *err);

/* `refusal` is the usage error that stopped the task, or NULL. */
int stage_write_receipt(const char *stage, int shard, const char *refusal, struct error *err);
/* False when there is none. The caller owns *refusal. */
bool stage_read_receipt(const char *stage, int shard, char **refusal);
/* Appends what became of a task that left no receipt, as far as its log tells. */
void stage_explain_loss(const char *stage, int shard, struct buf *out);
