/* One invocation's work: open the suites, run them, look into the failures, journal everything. */
#pragma once

#include "config/ci.h"
#include "config/config.h"
#include "report/progress.h"
#include "schedule/plan.h"

/* All of it is borrowed, and outlives the session. Zero or NULL leaves the choice to `config`. */
struct session_options {
	const struct config *config;
	const struct ci *ci;
	VEC(const struct suite_config *) suites;
	int jobs;
	double timeout, budget;
	double deadline; /* seconds from now by which the reports must be written */
	const char *base, *head, *build, *history, *variant, *job, *max_lost;
	int shard, shards;
	const json_t *durations; /* from --plan; may be NULL */
	bool is_task; /* of a cluster's job, whose code and variables the submitter fixed */
	struct method method;
	const struct strvec *filters, *excludes; /* wildcards on names; may be NULL */
	const struct results *failed_in;         /* judged; only what failed there is run */
	const struct repeat_options *repeat;     /* its method is the one above */
	bool lists;                              /* it is for session_list, so no script is run */
	bool record, advisory, no_reruns, no_trunk, fail_fast, share_process;
	struct progress *progress; /* may be NULL */
};

struct repository;
struct session;

/* Finds the repository and the commits as a session with these options would. */
int session_open_repository(const struct session_options *options, struct repository **repository,
			    struct revision *revision, struct error *err);
/* The history that such a session would use in the repository at `root`. Both may be NULL. */
char *session_history_path(const struct session_options *options, const char *root);

/* Checks all that can be checked without running anything or touching the results folder. */
int session_new(struct session **out, const struct session_options *options, struct error *err);
void session_free(struct session *session);

/*
 * Adds a run to `results` and to the journal in `folder`, or with `resume` goes on with the last.
 * After an error the run is still there and ended, and says that it cannot be trusted.
 */
int session_run(struct session *session, const char *folder, struct results *results, bool resume,
		struct error *err);
/* Names what sets this session apart from `run`, the last in `folder`; NULL if nothing does. */
char *session_change_since(struct session *session, const char *folder, const struct run *run);
/* Adds a run to `results` that holds the selected tests, and any failure to list them. */
int session_list(struct session *session, struct results *results, struct error *err);
/* The framework's own command for the repeated tests, under the method of the options. */
int session_plain_command(struct session *session, const char *cache_dir, struct command *out,
			  struct error *err);
