/*
 * A child process and its channel. It is either started under a keeper of its own, or forked by a
 * server, whose keeper then reports its end.
 */
#pragma once

#include "base/keeper.h"
#include "exec/deframer.h"
#include "exec/loop.h"

struct process {
	char *dir; /* private; removed with the process */
	char *channel_path, *control_path;
	struct deframer deframer; /* its listener may be replaced at any time */
	pid_t pid;                /* 0 until it is known */

	bool lingers;    /* set before it starts: its daemons may outlive it, until it is freed */
	int stop_signal; /* 0: SIGTERM */

	bool ended; /* and all that it wrote has been delivered */
	int wait_status;
	bool stopped;     /* by process_stop */
	bool lost_parent; /* its keeper or server died, and took it along */

	struct loop *loop;
	int channel, control;
	struct buf unsent;
	double kill_at;
	struct keeper keeper;
	struct process *server;
	int fork_id; /* by which its server knows it */
	VEC(struct process *) forks;
	VEC(struct exit_report) unclaimed; /* a fork can end before we learn its process id */
};

/* Makes the folder and the pipes. With `launched`, the control path is left for a regular file. */
int process_new(struct process **out, struct loop *loop, const char *dir, bool launched,
		struct channel_listener listener, struct error *err);
/* Kills it if it still runs. */
void process_free(struct process *process);

/* `job->output` is ignored. */
int process_start(struct process *process, struct keeper_job job, struct error *err);
/* It will be a fork of `server`; process_forked gives its process id, or 0 when the fork failed. */
void process_expect_fork(struct process *process, struct process *server, int fork_id);
void process_forked(struct process *server, int fork_id, pid_t pid);
/* For one that will never start. */
void process_abandon(struct process *process, int wait_status);

void process_send(struct process *process, struct span line);
/* SIGTERM to its whole tree now, and SIGKILL after `grace` seconds. */
void process_stop(struct process *process, double grace);
/* Stops waiting for a process that has been killed. Its keeper ends when we do. */
void process_forsake(struct process *process);
/* Does what is due; call it often. */
void process_tick(struct process *process);
