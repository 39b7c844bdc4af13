/*
 * takeover.so is preloaded into every process of a script, build target or driver. Each program
 * tells the runner what it is before its main starts. If the runner knows it as a test framework,
 * the runner runs the tests, and the program only prints their summary and exits with their status.
 *
 * CULPRIT_TAKEOVER names the runner's socket. docs/agents.md gives the messages.
 */
#pragma once

#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

/* ask.c. Both are empty when no runner is listening. */
extern char takeover_variable[]; /* CULPRIT_TAKEOVER=... */
extern const char *takeover_library;

/* reads.c: adds the files that this process reads, and the programs that it runs, to a list. */
void reads_init(const char *socket_name);
void reads_note(const char *program);
/* Marks what it reads from now on as this driver's own. */
void reads_tag(unsigned long driver);

/* exec.c: finds libc's functions ahead of need, as a child of vfork could not. */
void exec_init(void);
