/* What the parts of a session share. */
#pragma once

#include "config/stacks.h"
#include "device/monitor.h"
#include "diagnose/tools.h"
#include "exec/capture.h"
#include "exec/launcher.h"
#include "exec/loop.h"
#include "exec/scratch.h"
#include "history/history.h"
#include "model/journal.h"
#include "schedule/pace.h"
#include "schedule/queue.h"
#include "session/session.h"
#include "tree/worktree.h"
#include "verdict/triage.h"

/* A suite as it stands on one side: in the change, or on trunk. */
struct target {
	struct suite_run *suite;
	int tree;
	struct command command; /* without its launcher */
	struct launcher launcher;
	struct suite_setup setup;
	char *scratch;
	bool tried, opened;
	char *problem; /* why nothing can be run here */
	void *plugin;
	struct listing listing;
	int *occurrences; /* for each listed test: earlier ones of the same name */
	bool forkable;
};

struct suite_run {
	struct session *session;
	int id;
	const struct suite_config *config;
	const struct framework *framework;
	struct command command; /* as given */
	struct target sides[2];
	int jobs;
	int *test_of; /* for each listed test of the change: its id in the run, or -1 */
	struct queue queue;
	struct pace pace;
	int promised_workers; /* that the last batch was cut for, until all have started */
	struct history_view *history;
	bool history_tried;

	struct intvec entries;     /* ids of its failures outside any test */
	size_t entry_predecessors; /* that those hold together */
	size_t passes, failures;
	size_t excused;       /* failures that do not count towards stopping early */
	bool paused;          /* it would stop early, unless its failures turn out not to block */
	bool given_up;        /* its first pass starts no more tests */
	size_t barren_starts; /* processes in a row that ran no test */
	int barren_at;        /* the newest process when the last of those ended */
	size_t like_crashes;  /* tests in a row that ended their process in one way */
	const struct cause *crash_cause; /* that way */
	double began;
	VEC(struct whole_rerun *) whole_reruns;
};

/* The reason for a process. */
struct job {
	struct suite_run *suite;
	struct request request; /* with a test of -1: first attempts, from the suite's queue */
	bool exclusive;         /* nothing else may use its GPUs meanwhile */
};

/* A test has no position in a listing when it is an entry, or was found in an opaque command. */
enum {
	UNLISTED = -1
};

struct session {
	const struct session_options *options;
	struct strvec env;
	struct stacks *stacks;
	struct toolbox tools;
	struct repository *repository;
	struct revision revision;
	struct history *history;
	char *history_path;
	struct worktree worktree;
	struct strvec ancestors;
	struct monitor *monitor;
	struct intvec retired_gpus;
	struct scratch scratch;
	struct loop loop;
	int cpus;

	const char *folder;
	struct run *run;
	struct journal journal;
	struct intvec listed_of; /* for each test of the run: its position, or UNLISTED */
	struct intvec
		holder_of; /* for each test: the position of the one it was found in, or UNLISTED */
	size_t resumed_tests;        /* that the run held when this session took it up */
	VEC(struct log_file *) logs; /* by slot */
	VEC(struct suite_run *) suites;
	struct suite_run *current; /* in its first pass */

	VEC(struct worker *) workers;
	VEC(struct server *) servers;
	VEC(struct process *) lingering; /* ended, but their daemons serve other tests */
	VEC(struct job) jobs;            /* waiting for room */
	VEC(struct held_attempt *) held;
	VEC(struct suspicion *) suspicions;
	struct triage *triage;
	struct repeats *repeats;
	int processes;
	int switches_dropped_at; /* the last process that may have had a rejected switch */

	double began;
	double first_pass_ended; /* 0 until it has */
	double inquired;         /* seconds that paused first passes have waited for verdicts */
	double synced_at;
	struct run_end end;
	size_t done, total, failed;
	bool tools_found, trunk_tried, platform_noted;
	bool quarantine_unknown; /* the clone lacks the baseline's list */
	bool first_pass_stopped; /* by --fail-fast or the like */
	bool stopping;           /* everything: a signal, the deadline or an error */
	bool failed_itself;
	struct error error;
};

/* Seconds into the run. */
double session_clock(const struct session *session);
/* Keeps the first error, and stops the run. */
void session_fail(struct session *session, const struct error *err);
/* Whether the run is stopping, after a look at the signals and the deadline. */
bool session_is_stopping(struct session *session);
/* Until the deadline, less the time to stop the tests and write the reports; may be INFINITY. */
double session_seconds_left(const struct session *session);
/* Looked for on first use. */
const struct toolbox *session_tools(struct session *session);
/* The log of a worker slot; NULL, and the session fails, when it cannot be written. */
struct log_file *session_log(struct session *session, int slot);
void session_flush(struct session *session);
/* Waits for something to happen, and deals with it. Starts nothing. */
void session_step(struct session *session);
/* For a command that runs while no test does: shows that it is still going. */
struct heartbeat {
	struct session *session;
	const char *activity;
};
struct command_options session_heartbeat(struct heartbeat *heartbeat);
