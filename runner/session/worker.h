/*
 * A worker follows one process through a job. worker_start.c launches it, worker_events.c follows
 * its events, worker_attempt.c makes attempts of them, and worker_end.c times it out and accounts
 * for how it ended.
 */
#pragma once

#include "session/servers.h"

/* A test that has started and has no attempt yet. */
struct live_test {
	int listed;
	double started, duration;
	double timeout, deadline; /* 0: none */
	int ranks_ended;
	int failed_rank;    /* from 1; 0 for none */
	enum ending ending; /* the worst so far */
	int gpu_error;
	bool unclear;      /* it has ended, but how is not known yet */
	bool in_hindsight; /* it was first heard of after the process had gone */
	struct buf report;
	bool cut; /* its output is in `excerpt`, and no longer arriving */
	struct excerpt excerpt;
};

enum assignment {
	NOT_ASSIGNED,
	ASSIGNED,
	STARTED,
	ACCOUNTED
};

enum worker_phase {
	WORKER_WAITING, /* for its server */
	WORKER_RUNNING,
	WORKER_INSPECTING_HANG,
	WORKER_INSPECTING_FAULT,
	WORKER_FINISHED,
};

struct worker {
	struct session *session;
	struct job job;
	struct target *target;
	struct launch launch;
	struct needs needs;
	struct intvec gpus; /* that it is counted on */
	int number, slot;
	enum worker_phase phase;
	struct server *server;
	struct instance *instance;
	struct process *inspector;
	double inspection_began;
	struct capture capture;
	struct buf preamble; /* the end of what a native program printed before its first test */

	struct intvec tests;         /* given to it, in order: positions in the target's listing */
	unsigned char *assignments;  /* by position in the listing */
	size_t sent, started, ended; /* counts of `tests` */
	int subject;                 /* the position of the job's one test, or UNLISTED */
	VEC(struct live_test) live;
	double launched, active_at; /* the last sign of progress */
	double first_started;       /* its first test */
	double signalled_at;        /* when it was found dead of a signal that cancels jobs */
	int reserved_mib, peak_mib;
	int ranks_seen, ranks_done;
	struct intvec rank_tests; /* the test that each rank last started */
	double stop_at;           /* 0: when it likes */
	bool forked, fenced;
	bool shared;  /* another worker ran at the same time */
	bool spoiled; /* what it says from now on does not count */
	bool timed_out, hang_inspected;
	bool cancelled;
	bool reported;       /* the job's one attempt has been made */
	bool explained;      /* a test's failure accounts for the way that it ends */
	bool asked;          /* for a test, as a fed process does */
	bool sanitized;      /* a test's output holds a sanitizer's finding */
	int stray_gpu_error; /* seen outside any test */
	char *foreign;
	struct cause *recurred; /* how the entry that it reruns failed again */
	struct whole_rerun *whole;
};

/* Takes over `job`, `tests` and `gpus`. A failure to start is an attempt or the session's error. */
void worker_start(struct job job, struct needs needs, struct intvec tests, struct intvec gpus);
/* Goes on from WORKER_WAITING, once the server allows. */
void worker_attach(struct worker *worker);
void worker_free(struct worker *worker);
/* What a request's method comes to, with the run's own beneath it. */
struct method worker_method(const struct suite_run *suite, struct method requested);
void worker_assign(struct worker *worker, int listed);
static inline bool worker_is_bulk(const struct worker *worker)
{
	return worker->job.request.test < 0;
}

struct instance_listener worker_listener(struct worker *worker);
/* Makes the attempt of a live test, and forgets it.  */
void worker_conclude_test(struct worker *worker, size_t live_at);
/* Gives the test the output so far, and none that follows. */
void worker_cut_output(struct worker *worker, struct live_test *live);
void worker_forget_test(struct worker *worker, size_t live_at);
/* An attempt with what the worker knows filled in. */
struct attempt worker_attempt(const struct worker *worker, int test);
/* Appends the ids of the tests that it has started, and the next: the last `most` of them. */
void worker_history(const struct worker *worker, size_t most, struct intvec *tests);
int worker_ranks(const struct worker *worker);
/* Clean, redacted and short; NULL for no text. */
char *note_text(struct span text);

void worker_tick(struct worker *worker);
void worker_cancel(struct worker *worker);
/* Gives back the tests that it never started, or makes the attempt that it still owes. */
void worker_abandon(struct worker *worker, const char *reason);
/* When it next needs a tick without any event. */
double worker_next_deadline(const struct worker *worker);
double worker_startup_limit(const struct suite_run *suite);
