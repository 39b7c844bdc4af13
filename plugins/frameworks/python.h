/* What the pytest and unittest plugins share: reading a Python command, and finding the agent. */
#pragma once

#include "exec/framework.h"

extern const struct framework pytest_framework, unittest_framework;

/* What a command such as `uv run python -X dev -m pytest -k gemm` runs. Borrows from it. */
struct python_command {
	const char *program; /* the name of the program behind any `env` or `uv run` */
	const char *module;  /* what an interpreter was given with -m, or NULL */
	const char *script;  /* or the file that it was given */
	size_t target;       /* the position of the word that holds the -m, or of the file */
	const char *ignores_environment; /* the interpreter's word that holds -I or -E, or NULL */
	bool skips_site;                 /* -S */
};

void python_command_parse(struct python_command *out, const struct command *command);

/* Whether the words after this one may name a Python script or module to run. */
bool python_is_program(const char *word);

/* The folder that holds the package culprit_agent. The caller frees it. */
char *python_agent_folder(const struct suite_setup *setup);

/* In the command of a suite that a Python program, its driver, starts inside itself: which call. */
#define CALL_VARIABLE "CULPRIT_CALL"

/* Whether the command is itself an interpreter, and one that would load the agent for drivers. */
bool python_may_drive(const struct command *command);
void python_load_driver_agent(const char *agents, struct strvec *env);
bool python_is_call(const struct command *command);
/* The file `results` in the scratch folder, from which the agent tells of the first pass. */
int python_write_results(const struct suite_setup *setup, const struct first_result *results,
			 size_t count, struct error *err);

/* The agent sends the events, so a suite is only its setup and a process needs no state. */
void python_suite_close(void *suite);
void python_process_finish(void *process, int wait_status, bool stopped);
