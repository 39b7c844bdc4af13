/* The commands, one file each. */
#pragma once

#include "cli/cli.h"

extern const struct cli_command run_command;
extern const struct cli_command list_command;
extern const struct cli_command explain_command;
extern const struct cli_command report_command;
extern const struct cli_command post_command;
extern const struct cli_command repro_command;
extern const struct cli_command stress_command;
extern const struct cli_command bisect_command;
extern const struct cli_command history_command;
extern const struct cli_command doctor_command;
extern const struct cli_command init_command;
extern const struct cli_command manual_command;
extern const struct cli_command completion_command;
