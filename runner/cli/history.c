#include "cli/commands.h"
#include "cli/history_common.h"

const struct cli_command history_command = {
	.name = "history",
	.summary = "share, seed and query trunk's recorded results",
	.usage = "COMMAND [OPTIONS]",
	.description =
		"culprit run --record stores trunk's results in the history file, from which later "
		"runs tell new failures from old and flaky ones. These commands work on that file.",
	.examples = "culprit history pull\n"
		    "culprit history flaky\n"
		    "culprit history show Gemm.Large",
	.subcommands =
		(const struct cli_command *const[]){&history_pull_command, &history_push_command,
						    &history_import_command, &history_flaky_command,
						    &history_show_command, &history_page_command,
						    &history_plan_command, NULL},
};
