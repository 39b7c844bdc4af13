/* A program to run, and running it to its end. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct inheritance;

struct command {
	struct strvec argv;
	struct strvec env;                     /* the whole environment; when empty, ours */
	char *cwd;                             /* NULL: ours */
	const struct inheritance *inheritance; /* borrowed; NULL: ours */
};

void command_copy(struct command *to, const struct command *from);
void command_release(struct command *command);
/* Finds argv[0] as the command's own PATH and folder would, or says why it cannot be run. */
char *command_find_program(const struct command *command, struct error *err);

struct watch_rules;

struct command_options {
	double timeout; /* seconds; 0 for none */
	bool discard_stderr;
	/* Called with each piece of output, and with an empty one about once a second. */
	void (*on_output)(void *context, struct span output);
	void *context;
	const struct watch_rules *watch; /* as in struct keeper_job */
	const char *unit;
	const char *last_file; /* for a listing: once this exists, the program has only to exit */
};

struct command_result {
	int wait_status;
	bool timed_out;
};

/*
 * Runs the command under a keeper, with no standard input, and waits. Standard output and error go
 * to `output` (optional; the middle is dropped past 256 MB). Fails only when the command cannot
 * start or the runner is interrupted.
 */
int command_run(const struct command *command, const struct command_options *options,
		struct buf *output, struct command_result *result, struct error *err);
/* No command runs past this time of clock_now, whatever its own timeout. INFINITY lifts that. */
void command_set_deadline(double deadline);
bool command_succeeded(const struct command_result *result);
