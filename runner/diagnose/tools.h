/* The outside tools of a diagnosis: finding them, and running a test under one. */
#pragma once

#include "base/command.h"
#include "model/attempt.h"

/* The exit status of a process in which compute-sanitizer found something. */
enum {
	SANITIZER_EXIT_STATUS = 86
};

/* Paths; NULL for what this machine lacks. */
struct toolbox {
	char *cuda_gdb;
	char *sanitizer;
	char *debugger;   /* for native stacks: gdb, or else cuda-gdb */
	char *symbolizer; /* addr2line */
	char *cupti;
};

/* Only looks at files, so it is quick. */
void toolbox_find(struct toolbox *tools, const struct strvec *env);
void toolbox_release(struct toolbox *tools);
/* NULL when `tool` can be used; otherwise what is missing and how to get it. */
const char *toolbox_lacks(const struct toolbox *tools, enum tool tool);
/*
 * Wraps the command or adds to its environment. `agents` is the folder with the unpacked agents;
 * `dir` is private to the process and its forks, and is what stacks_apply was given. No tool works
 * together with a GPU core dump, so that is turned off. With TOOL_NONE, the probe is still loaded
 * to move allocations if the command has CULPRIT_SHIFT.
 */
void toolbox_apply(const struct toolbox *tools, enum tool tool, const char *agents, const char *dir,
		   struct command *command);
/* Starts an empty `command` that runs gdb or cuda-gdb in batch mode, printing plain frames. */
void debugger_command(const char *debugger, struct command *command);
