/*
 * Every decision of a run: what to build, list and run next, where, what counts and when to stop.
 * It hears news, adds to the run in memory and gives orders. No I/O, and no clock.
 */
#pragma once

#include "schedule/news.h"
#include "schedule/order.h"

/* Runs one test again and again, instead of the suites. */
struct repeat_options {
	const char *test;
	const struct strvec *after; /* names of the tests to run before it each time; may be NULL */
	int count;                  /* 0: no limit */
	double seconds;             /* likewise */
	struct method method;
	bool until_failure;
	bool fresh_seeds;
	bool shift_layout;
};
/* Whether they name this test, or run it before that one. */
bool repeats_concern(const struct repeat_options *options, const char *name);

struct plan_options {
	double budget; /* seconds for work after a failure; 0: the usual */
	bool fail_fast;
	bool live_trunk;   /* trunk can be run */
	bool has_build;    /* otherwise only its Python suites can, in a plain checkout */
	bool blames;       /* the diff is searched for the cause of each new failure */
	const char *build; /* the command, if one was given as a flag */
	double stops_at;   /* seconds into the run at which its deadline stops it; 0 for never */
	bool list_only;
	const struct repeat_options *repeat; /* may be NULL */
};

/* What the machine offers. */
struct capacity {
	int cpus;
	unsigned
		tools; /* 1 << tool for each that can be used; needed only once a test has failed */
};

struct plan_status {
	const char *activity;
	size_t done, total, failed;
	int workers;
	const char *slowest; /* the test that has been running longest, or NULL */
	double slowest_seconds;
	bool gathering; /* quick results are pouring in, and none of them needs an answer */
	bool stopping, finished;
	double wake_at;            /* when there is something to decide without any news */
	const struct error *error; /* why it stopped, if it was for an error */
};

struct plan;

/*
 * `run` is borrowed, and may hold the results of an earlier try. A failed test is looked into only
 * once the caller has given it its evidence.
 */
struct plan *plan_new(struct run *run, const struct plan_options *options);
void plan_free(struct plan *plan);
/* `now` is seconds into the run. Carry out each order before asking for the next. */
bool plan_next(struct plan *plan, const struct capacity *capacity, double now, struct order *order);
/* Takes what it keeps out of `news`. */
void plan_hear(struct plan *plan, struct news *news);
/* Cancels what runs, and starts no more tests. `err` is NULL for a signal or the deadline. */
void plan_stop(struct plan *plan, const struct error *err);

struct plan_status plan_status(const struct plan *plan);
/* The test that NEWS_TEST_STARTED is about, or -1 for a mere predecessor. */
int plan_started_test(const struct plan *plan, const struct news *news);
/* The figures that the plan knows. */
struct run_end plan_figures(const struct plan *plan);
/* 1 << tool for each tool that a diagnosis had to do without. */
unsigned plan_missed_tools(const struct plan *plan);
/* After a finished listing for repeats: their suite, and its positions of their tests. */
const struct listed_suite *plan_repeated_tests(const struct plan *plan, struct intvec *tests);
