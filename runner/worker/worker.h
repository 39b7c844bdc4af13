/*
 * One process, from its launch to its end, as a state machine. worker_start.c takes it as far as
 * WORKER_RUNNING, and worker.c from there. What the process says is the tracker's to interpret.
 */
#pragma once

#include "worker/leftovers.h"
#include "worker/servers.h"
#include "worker/tracker.h"
#include "worker/tries.h"

enum worker_state {
	WORKER_WAITING,  /* for its server */
	WORKER_RUNNING,  /* also while it is being stopped */
	WORKER_FREEZING, /* the run is being stopped, and what it said until then is still arriving
			  */
	WORKER_INSPECTING_HANG,  /* it is about to be ended, and is asked where it stands */
	WORKER_INSPECTING_FAULT, /* it has ended, and left a dump or a record */
	WORKER_FINISHED,
};

struct worker {
	enum worker_state state;
	double frozen_at;
	struct target *target;
	struct tracker tracker; /* holds the order */
	struct tries tries;
	struct launch launch;
	struct server *server;
	struct instance *instance;
	struct inspection inspection;
	struct exit_watch exit;
	struct leftovers leftovers;
	enum start start;
	size_t sent;         /* of the order's tests */
	double signalled_at; /* when it was found dead of a signal that cancels jobs */
	double ticked_at;
	int peak_mib;
	bool barren;
	bool winding_down; /* the plan has been told so */
};

/* Takes over `order`. A failure to start is news like any other. */
NEVER_NULL struct worker *worker_start(struct target *target, struct servers *servers,
				       struct started_suites *started, struct order order);
/* Gives the finished order a new process. */
void worker_try_again(struct worker *worker);
/* Goes on from WORKER_WAITING, once the server allows. */
void worker_attach(struct worker *worker);
/* Answers its NEWS_TEST_WANTED. */
void worker_feed(struct worker *worker, const struct intvec *tests);
/* Lets the script that it runs go on, past the suite that the order names. */
void worker_answer(struct worker *worker, const struct order *order, struct span output);

/* Does what is due, and posts its news. The last of those comes with WORKER_FINISHED. */
void worker_tick(struct worker *worker);
void worker_cancel(struct worker *worker);
/* When it next needs a tick without any event. */
double worker_next_deadline(const struct worker *worker);
void worker_free(struct worker *worker);
