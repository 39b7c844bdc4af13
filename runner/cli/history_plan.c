/* culprit history plan. */
#include "cli/history_common.h"

#include "base/text.h"
#include "history/durations.h"

static int write_plan(struct history_context *context, const char *path, struct error *err)
{
	struct buf line = {0};
	size_t count;

	/* Before trunk has been recorded, an empty plan divides the tests by name. */
	if (history_open(&context->history, context->path, false, err) ||
	    durations_write(context->history, path, &count, err))
		return -1;
	buf_printf(&line, "Wrote the durations of %zu test%s to %s\n", count, plural(count), path);
	history_print(&line);
	buf_release(&line);
	return 0;
}

static int plan_main(const void *options, const struct operands *operands, struct error *err)
{
	struct history_context context;
	int rc = history_context_load(&context, options, err);

	if (rc == 0)
		rc = history_check_operands(operands, "FILE", err);
	if (rc == 0)
		rc = write_plan(&context, operands->words.items[0], err);
	history_context_close(&context);
	return rc;
}

const struct cli_command history_plan_command = {
	.name = "plan",
	.summary = "write the file with which --plan balances shards",
	.usage = "[OPTIONS] FILE",
	.description =
		"Writes each test's recorded duration to FILE. Make it once, and give that one "
		"file to every shard, also to one that is run again.",
	.examples = "culprit history plan plan.json\n"
		    "culprit run --shard 2/4 --plan plan.json -- pytest",
	.options = (const struct cli_option[]){HISTORY_FILE_OPTIONS, {0}},
	.options_size = sizeof(struct history_options),
	.main = plan_main,
};
