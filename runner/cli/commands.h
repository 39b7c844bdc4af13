/* The commands, one file each. */
#pragma once

#include "cli/cli.h"

#define COMMAND_DECLARATION extern __attribute__((weak)) const struct cli_command
COMMAND_DECLARATION run_command;
COMMAND_DECLARATION list_command;
COMMAND_DECLARATION explain_command;
COMMAND_DECLARATION report_command;
COMMAND_DECLARATION post_command;
COMMAND_DECLARATION repro_command;
COMMAND_DECLARATION stress_command;
COMMAND_DECLARATION bisect_command;
COMMAND_DECLARATION history_command;
COMMAND_DECLARATION doctor_command;
COMMAND_DECLARATION init_command;
COMMAND_DECLARATION manual_command;
COMMAND_DECLARATION completion_command;
