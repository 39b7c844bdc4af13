/* Which attempts to make after a failure: confirm, compare, replay, diagnose. No I/O. */
#pragma once

#include "model/run.h"

/* One attempt to make, in a fresh process. */
struct request {
	int test;
	enum purpose purpose;
	struct conditions
		conditions; /* its method is on top of the run's; the caller releases it */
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
};

struct triage;

/* `run` is borrowed, and read again at each call, so a resumed run goes on where it stopped. */
struct triage *triage_new(const struct run *run);
void triage_free(struct triage *triage);
/* Takes on a test whose first attempt failed, once its evidence from history is in place. */
void triage_add(struct triage *triage, int test);
/*
 * The most useful attempt to start now. False when there is none until a running one is done, or
 * the resources change. Trunk is asked for only after the first pass.
 */
bool triage_next(struct triage *triage, const struct resources *resources, struct request *request);
/* The request's attempt is now in the run. Each request gets exactly one, if only an unusable one.
 */
void triage_done(struct triage *triage, const struct request *request);
/* 1 << tool for each tool that would have been asked for if the resources had held it. */
unsigned triage_missed_tools(const struct triage *triage);
