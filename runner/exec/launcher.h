/* mpirun and torchrun: taken off the front of a command, and put back to start each process. */
#pragma once

#include "base/command.h"

struct launcher {
	struct strvec words; /* empty when the command has none */
	int ranks;           /* 0 when the words do not say */
};

bool launcher_is_program(const char *word);
/* Leaves `command` as it is unless it is a launcher followed by one program that can be found. */
void launcher_split(struct command *command, struct launcher *launcher);
void launcher_prepend(const struct launcher *launcher, struct command *command);
