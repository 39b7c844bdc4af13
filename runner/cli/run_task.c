#include "cli/run.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "cluster/cutoff.h"
#include "cluster/stage.h"

static int run_shard(const struct run_options *options, const struct operands *operands,
		     struct error *err)
{
	struct invocation invocation = {0};
	struct run_product product = {0};
	int rc = run_open(options, operands, &invocation, err);

	if (rc == 0)
		rc = run_here(options, &invocation, &product, err);
	run_product_release(&product);
	invocation_release(&invocation);
	return rc;
}

int run_as_task(const struct run_options *options, const struct operands *operands,
		struct error *err)
{
	const char *stage = options->task, *history = options->filters.history;
	int shard = options->filters.shard ? (int)strtol(options->filters.shard, NULL, 10) : 0;
	char *folder = stage_shard_path(stage, shard);
	char *copy =
		options->record && history ? stage_own_history(stage, shard, history, NULL) : NULL;
	/* What a later try is refused, such as resuming, says nothing about the user's command. */
	bool first_try = !dir_exists(folder);
	struct run_options own = *options;
	int rc;

	own.out = folder;
	own.resume = true;
	own.filters.history = copy ? copy : history;
	cutoff_watch(folder);
	rc = run_shard(&own, operands, err);
	if (cutoff_apply(err))
		rc = -1;
	else if (interrupt_signal())
		rc = ERR_SYSTEM;
	else if (rc == 0)
		rc = stage_write_receipt(stage, shard, NULL, err);
	else if (err->kind == ERR_USAGE && first_try)
		stage_write_receipt(stage, shard, err->message, NULL);
	free(folder);
	free(copy);
	return rc;
}
