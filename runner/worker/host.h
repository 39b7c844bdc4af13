/* What every process of a run needs of this machine. */
#pragma once

#include "config/stacks.h"
#include "diagnose/tools.h"
#include "exec/capture.h"
#include "exec/process.h"
#include "exec/scratch.h"
#include "schedule/news.h"
#include "tree/worktree.h"

/* All of it is borrowed. */
struct host_options {
	struct stacks *stacks;
	const struct revision *revision;
	struct tree_request tree; /* for other trees than the change; its folders are filled in */
	const struct strvec *suite_env; /* in which GPUs and tools are looked for */
	double timeout;                 /* --timeout */
	const char *folder;             /* for logs; NULL for none */
	double began;                   /* the run's start, by clock_now */
	int64_t resumes; /* when the run first began, by file_clock_now, if it is resumed; or 0 */
	double grace;    /* from SIGTERM to SIGKILL */
	struct pulse pulse;
	bool share_process;
	bool finds_leftovers; /* a rerun may be watched for them */
};

struct mailbox {
	struct news *items;
	size_t len, cap;
};

/* A process that has ended, but whose daemons serve the suite's other tests. */
struct daemons {
	const struct suite_spec *suite;
	struct process *process;
};

/* Something that was under way when the run was stopped. */
struct interruption {
	char *text;
	double seconds;
	bool counts;
};

/* A path of the run's making that may have helped a test's rerun. */
struct doubtful_path {
	int test;
	char *path;
};

struct host {
	struct host_options options;
	struct monitor *monitor;
	struct scratch scratch;
	struct loop loop;
	struct toolbox tools;
	bool tools_found;
	VEC(struct log_file *) logs; /* by slot */
	VEC(struct daemons) lingering;
	VEC(struct doubtful_path) doubtful;
	int inventories;       /* how many suites have taken one */
	int rejected_switches; /* how many have been dropped so far */
	struct mailbox news;
	int64_t file_time;   /* at the start, by file_clock_now */
	int64_t tests_began; /* likewise, or when a script started its first suite */
	struct diff diff;    /* once it has been read */
	char *patched_slot;  /* the patched trees take turns in it */
	/* Once a signal or the deadline stops the run, by clock_now; until then 0. */
	double debug_until, kill_by, stop_by;
	VEC(struct interruption) interruptions;
};

/* Release it whatever the result. */
int host_init(struct host *host, const struct host_options *options, struct error *err);
void host_release(struct host *host);
/* Seconds into the run. */
double host_clock(const struct host *host);
/* From SIGTERM to SIGKILL, for a process that is stopped now. */
double host_grace(const struct host *host);
/* Looked for on first use. */
const struct toolbox *host_tools(struct host *host);
/* The log of a worker slot; NULL, and the run breaks down, when it cannot be written. */
struct log_file *host_log(struct host *host, int slot);
/* A process in a folder of its own, not yet started. */
int host_new_process(struct host *host, struct process **out, bool launched,
		     struct channel_listener listener, struct error *err);
/* The folder for the launch trace of a process of the run. */
NEVER_NULL char *host_trace_path(const struct host *host, int process);
/* Those of one suite, or with NULL of all. */
void host_end_daemons(struct host *host, const struct suite_spec *suite);

/* Takes over `news`. */
void host_post(struct host *host, struct news news);
void host_post_note(struct host *host, enum note_level level, char *text);
void host_post_breakdown(struct host *host, const struct error *err);
/* Answers an order. `err` is NULL when all went well. */
void host_post_done(struct host *host, int order, int tree, const struct error *err);
