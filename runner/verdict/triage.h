/* Which attempts to make after a failure: confirm, compare, replay, diagnose. No I/O. */
#pragma once

#include "model/run.h"

/* One attempt to make in a fresh process, or one for each of several tests. */
struct request {
	int test;
	enum purpose purpose;
	struct conditions conditions; /* its method is on top of the run's */
	struct intvec together;       /* empty, or all those tests in order, `test` among them */
	double order_seconds; /* for a replay that an excuse waits for: about how long it takes */
};
void request_release(struct request *request);
bool request_replays_trunk(const struct request *request);

struct rerun_cost {
	double start;     /* seconds, for each process */
	uint64_t company; /* tests with the same may share a process; 0 for one that may not */
};

/* What the triage would have asked for, with more. */
struct omissions {
	unsigned tools;    /* 1 << tool for each that the resources did not hold */
	bool spared_tools; /* for the sake of a slow start, or of the searches */
	bool for_time;     /* an attempt could not have finished within the budget */
};

/* What the runner can do just now. */
struct resources {
	bool first_pass_done;
	bool budget_spent;    /* only what must always happen is still asked for */
	bool trunk;           /* trunk can be built and run, as far as is known */
	bool trunk_preparing; /* it is being built or listed, so its runs have to wait */
	bool gpu;             /* there is a GPU */
	unsigned tools;       /* 1 << tool for each that can be used */
	int workers;
	bool frugal;          /* the user has not chosen the budget, so less is better */
	bool searches_wait;   /* the rest of the budget is for finding guilty hunks and kernels */
	bool budget_may_grow; /* by a request's `order_seconds` */
	double seconds_left;  /* of the budget; 0 when time does not count */
};

struct triage;

/* `run` is borrowed, and read again at each call, so a resumed run goes on where it stopped. */
struct triage *triage_new(const struct run *run);
void triage_free(struct triage *triage);
/* Takes on a test whose first attempt failed, once its evidence from history is in place. */
void triage_add(struct triage *triage, int test, struct rerun_cost cost);
/* Whether the failure that was added last cannot be judged without running trunk. */
bool triage_last_needs_trunk(const struct triage *triage);
/*
 * The most useful attempt to start now. False when there is none until a running one is done, or
 * the resources change. Trunk is asked for only after the first pass.
 */
bool triage_next(struct triage *triage, const struct resources *resources, struct request *request);
/* The request's attempt is now in the run. Each request gets exactly one, if only an unusable one.
 */
void triage_done(struct triage *triage, const struct request *request);
/* Its process ended before it got to the request's test. */
void triage_withdraw(struct triage *triage, const struct request *request);
struct omissions triage_omissions(const struct triage *triage);
/* Roughly what the comparisons that are still open would take. */
double triage_seconds_wanted(const struct triage *triage);
/* Whether a run under a tool is to give way, once the searches wait. */
bool triage_tool_yields(const struct triage *triage, const struct request *request);
