/* The tree of commands as a flat list, for the manual and the completion scripts. */
#pragma once

#include "cli/cli.h"

struct indexed_command {
	const struct cli_command *command;
	char *name; /* such as "culprit history push" */
	/* Those that help shows, without --help itself. */
	VEC(const struct cli_option *) options;
	VEC(const struct cli_command *) subcommands;
};

/* `culprit` comes first, and each command before those below it. Hidden ones are left out. */
struct command_index {
	struct indexed_command *items;
	size_t len, cap;
};

void command_index_build(struct command_index *index, const struct cli_command *root);
void command_index_release(struct command_index *index);
