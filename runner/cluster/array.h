/* Seeing a job array through: submitting, following, resubmitting lost tasks, and cancelling. */
#pragma once

#include "cluster/slurm.h"
#include "report/progress.h"

/* All of it is borrowed. */
struct array_plan {
	const char *stage; /* holds the script; see stage.h */
	int shards;
	struct slurm_request request;
	bool fail_fast;
	/* On clock_now: when to cancel, and when to stop waiting for what was cancelled. */
	double cancel_at, leave_at; /* 0: no deadline */
	struct progress *progress;
};

struct array_end {
	struct strvec folders; /* the shards' results that can be read, finished or not */
	struct strvec doubts;  /* sentences; every shard that did not finish is named in one */
	char *refusal;         /* a usage error inside a task */
	int signal;            /* that interrupted us */
	bool tasks_remain;     /* some may still be writing to the stage */
};

/* Fails only when the first submission does. Release `end` whatever the result. */
int array_run(const struct array_plan *plan, struct array_end *end, struct error *err);
void array_end_release(struct array_end *end);
