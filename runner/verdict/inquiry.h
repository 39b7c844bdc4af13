/* Which attempts to make after a failure: confirm, compare, replay, diagnose. No I/O. */
#pragma once

#include "model/run.h"

/* One attempt to make, in a fresh process. */
struct request {
	int test;
	enum side side;
	enum purpose purpose;
	struct method method; /* on top of the run's own */
	struct intvec after;  /* tests to run first, in this order; the caller releases it */
	bool cold;            /* not in a fork */
};

/* What the runner can do just now. */
struct means {
	bool first_pass_done;
	bool budget_spent; /* only what must always happen is still asked for */
	bool trunk;        /* trunk can be built and run, as far as is known */
	bool gpu;          /* there is a GPU */
	unsigned tools;    /* 1 << tool for each that can be used */
	int workers;
};

struct inquiry;

/* `run` is borrowed, and read again at each call, so a resumed run goes on where it stopped. */
struct inquiry *inquiry_new(const struct run *run);
void inquiry_free(struct inquiry *inquiry);
/* Takes on a test whose first attempt failed, once its evidence from history is in place. */
void inquiry_add(struct inquiry *inquiry, int test);
/*
 * The most useful attempt to start now. False when there is none until a running one is done, or
 * the means change. Trunk is asked for only after the first pass.
 */
bool inquiry_next(struct inquiry *inquiry, const struct means *means, struct request *request);
/* The request's attempt is now in the run. Each request gets exactly one, if only an unusable one.
 */
void inquiry_done(struct inquiry *inquiry, const struct request *request);
/* 1 << tool for each tool that would have been asked for if the means had held it. */
unsigned inquiry_missed_tools(const struct inquiry *inquiry);
