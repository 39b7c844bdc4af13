/*
 * A keeper is a small process between us and a child. As a subreaper it inherits whatever the
 * child leaves behind, daemons too, and kills all of it when the child ends or we die, even by
 * SIGKILL. A test that kills its parent hits only the keeper.
 */
#pragma once

#include "base/command.h"
#include "base/watch/watch.h"

#include <signal.h>
#include <sys/types.h>

/* Stands for a status that nobody was left to report. */
enum {
	KILLED_WAIT_STATUS = SIGKILL
};

struct keeper_job {
	const struct command *command;   /* what to execute, or NULL to call `function` */
	int (*function)(void *argument); /* its result is the exit status */
	void *argument;
	int output; /* becomes standard output and error */
	bool discard_stderr;
	bool lingers; /* what the child leaves behind may live until keeper_end */
	const struct watch_rules *watch; /* to record what the command uses; may be NULL */
	const char *unit;                /* its name in that record */
};

struct keeper {
	pid_t pid;
	pid_t child; /* leads a process group of its own */
	int reports; /* readable when a descendant has ended; at its end once all have */
};

struct exit_report {
	pid_t pid;
	int wait_status;
};

int keeper_start(struct keeper *keeper, const struct keeper_job *job, struct error *err);
/* Blocks. False when the keeper is gone. */
bool keeper_read_report(const struct keeper *keeper, struct exit_report *report);
/* Kills whatever still runs, and waits. False if something had killed the keeper itself. */
bool keeper_end(struct keeper *keeper);
/* For a forked helper: closes every descriptor above standard error but `keep`. */
void close_descriptors_except(int keep);
