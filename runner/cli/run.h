/* The parts of `culprit run`: on this machine, on a cluster, and as one of a cluster's tasks. */
#pragma once

#include "cli/post_options.h"
#include "cli/suites.h"
#include "model/folder.h"

struct run_options {
	struct suite_options suites;
	struct filter_options filters;
	struct post_options destination;
	const char *out, *jobs, *base, *build, *variant, *sanitize, *max_lost;
	double budget, deadline;
	bool append, resume, last_failed, record, post, advisory;
	bool no_reruns, no_trunk, fail_fast, core_dumps, cold_cache, share_process, verbose;
	struct {
		const char *on, *gpus;
		int shards;
		struct strvec sbatch;
	} cluster;
	const char *task; /* the stage of the job that this process is a task of */
};

/* What a run leaves to be reported. */
struct run_product {
	struct folder folder;
	struct results results;
	bool reportable;   /* its last run is ours */
	bool still_stands; /* --last-failed had nothing to redo, and nothing has changed */
	bool whole;        /* it should hold every shard */
	bool incomplete;   /* so that nothing can make it a pass */
	int signal;        /* that interrupted a whole */
};

const char *run_folder(const struct run_options *options);
/* Checks the options and loads what they name. Release `invocation` whatever the result. */
int run_open(const struct run_options *options, const struct operands *operands,
	     struct invocation *invocation, struct error *err);
/* Claims the folder, and loads the results that are to stay in it. */
int run_claim(const struct run_options *options, struct run_product *product, struct error *err);
void run_product_release(struct run_product *product);

/* After an error too, the product may be reportable. */
int run_here(const struct run_options *options, struct invocation *invocation,
	     struct run_product *product, struct error *err);
int run_on_cluster(const struct run_options *options, struct invocation *invocation,
		   const struct strvec *command, struct run_product *product, struct error *err);
/* Runs one shard and leaves its receipt; reporting is the submitter's. Gives the exit status. */
int run_as_task(const struct run_options *options, const struct operands *operands,
		struct error *err);
