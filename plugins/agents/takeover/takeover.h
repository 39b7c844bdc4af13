/*
 * takeover.so is preloaded into every process of a script, build target or driver. Each program
 * tells the runner what it is before its main starts. If the runner knows it as a test framework,
 * the runner runs the tests, and the program only prints their summary and exits with their status.
 *
 * CULPRIT_TAKEOVER names the runner's socket. docs/contributing/agents.md gives the messages.
 */
#pragma once

#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

/* ask.c. Both are empty when no runner is listening. */
extern char takeover_variable[]; /* CULPRIT_TAKEOVER=... */
extern const char *takeover_library;

enum use {
	USE_READ = 'r', /* or run */
	USE_PROBED = 'p',
	USE_LISTED = 'l'
};

/* reads.c: adds the files that this process uses, and the programs that it runs, to a list. */
void reads_init(const char *socket_name, char *const *argv);
void reads_note(const char *program);
void reads_note_use(enum use use, int folder, const char *path);
/* The output of the suite that stood in for this process, left beside the list; or -1. */
int reads_take_output(void);
/* Marks what it reads from now on as this driver's own. */
void reads_tag(unsigned long driver);

/* exec.c: finds libc's functions ahead of need, as a child of vfork could not. */
void exec_init(void);
