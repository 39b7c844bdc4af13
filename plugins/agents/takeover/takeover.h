/*
 * takeover.so is preloaded into every process of a script, build target or driver. A new program
 * tells the runner what it is before its main starts. If the runner knows it as a test framework,
 * the runner runs the tests, and the program only prints their summary and exits with their status.
 *
 * The library holds the fence as well. CULPRIT_TAKEOVER names the runner's socket.
 * docs/contributing/agents.md gives the messages.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* ask.c */
extern const char *takeover_library;
/* Waits until the runner has emptied the pipe of notes. False if it cannot be reached. */
bool ask_to_read_notes(void);

enum {
	LONGEST_SOCKET_NAME = 64,
	NOTES_PATH_BYTES = PATH_MAX + 2 * LONGEST_SOCKET_NAME
};

/* notes.c. False when no runner follows the script any more. */
bool notes_init(const char *socket_name);
/* Of a file in the folder that the runner keeps for this script. Returns `out`. */
const char *notes_path(char *out, const char *name);
bool notes_send(const char *note);

/* familiar.c: whether this program may run without asking. */
bool familiar_passes(char *const *argv);
/* It may in future, whatever follows that many of its words. */
void familiar_add(char *const *argv, int deciding_words);

enum use {
	USE_READ = 'r',    /* or run */
	USE_STARTED = 'x', /* so it was there, even if the script has removed it since */
	USE_DATED = 'd',   /* for the same reason; the tag is its inode's time in milliseconds */
	USE_PROBED = 'p',
	USE_LISTED = 'l',
	USE_CAPTURED = 'c', /* read, while the output went to a pipe or a file */
	USE_SOURCED = 's',  /* read by a shell or a make, whose process id is the tag */
	USE_GIT = 'g',      /* in place of a path: a slash, and each word in a line */
	USE_CAPTURED_GIT = 'G'
};

/* reads.c: notes the files that this process uses, and the programs that it runs. */
void reads_init(char *const *argv);
void reads_note_use(enum use use, int folder, const char *path);
/* Its program and libraries, which the loader opens unseen. Not for a suite. */
void reads_note_loaded(void);
/* Marks what it reads from now on as this driver's own. */
void reads_tag(const char *driver);
