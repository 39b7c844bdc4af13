/* Talking to Slurm, through sbatch, squeue and scancel. */
#pragma once

#include "base/command.h"

#include <sys/types.h>

struct slurm_request {
	int gpus;                     /* for each task; left to `options` if they ask for any */
	int cpus;                     /* for each task; 0 leaves it to Slurm */
	const struct strvec *options; /* the user's, for sbatch */
	const struct strvec *env;     /* of the tasks */
};

/* All our jobs share a random name, which finds them even when sbatch's answer was lost. */
struct slurm {
	struct slurm_request request; /* borrowed */
	char *name;
	pid_t guard; /* cancels the jobs should we be killed */
	int lifeline;
};

enum slurm_state {
	SLURM_GONE, /* however it ended, and whether or not it ever ran */
	SLURM_WAITING,
	SLURM_RUNNING
};

/* Refuses a machine without Slurm, and options that would take the tasks out of our hands. */
int slurm_check(const struct strvec *options, struct error *err);
int slurm_open(struct slurm *slurm, const struct slurm_request *request, struct error *err);
/* Cancels nothing. */
void slurm_close(struct slurm *slurm);

/* Each of these gives up after `seconds`. */
/* Submits `script` as an array of `tasks`, whose output is added to FOLDER/TASK.log. */
int slurm_submit(const struct slurm *slurm, const char *script, const char *folder,
		 const struct intvec *tasks, double seconds, int *job, struct error *err);
/* Sets states[0] to states[count - 1] for tasks 1 to `count`, and says why one of them waits. */
int slurm_poll(const struct slurm *slurm, enum slurm_state *states, int count, double seconds,
	       struct buf *reason, struct error *err);
int slurm_cancel(const struct slurm *slurm, double seconds, struct error *err);
