/*
 * Turns what one process says, and how it ends, into attempts and entries. It starts and stops
 * nothing, so the blame for a crash can be tested without one. tracker_events.c follows the events,
 * tracker_attempt.c makes attempts of them, and tracker_end.c accounts for the process's end.
 */
#pragma once

#include "schedule/order.h"
#include "worker/target.h"

/* A test that has started and has no attempt yet. */
struct live_test {
	int listed;
	double started, duration;
	double timeout, deadline; /* 0: none */
	int ranks_ended;
	int failed_rank;    /* from 1; 0 for none */
	enum ending ending; /* the worst so far */
	int gpu_error;
	bool limit_is_ours;
	bool forgiven, by_step, left_steps_out; /* as in its END */
	bool in_child; /* it had a process of its own, which ended with `wait_status` */
	int wait_status;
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

/* The tests that the program reported from inside itself. */
struct inner_summary {
	struct inner_tests tests;
	struct strvec names;   /* that `tests` borrows */
	struct strmap excused; /* those of them that failed without failing their suite */
	bool any_ran, any_failed, any_severe, any_suite;
};

struct tracker {
	struct order order; /* its tests grow as they are fed */
	const struct target *target;
	const struct process *process; /* only looked at; NULL until there is one */
	int subject;                   /* the position of the goal's one test, or UNLISTED */
	struct mailbox news;           /* for the worker to pass on */
	struct capture capture;
	struct buf preamble; /* the end of what a native program printed before its first test */

	unsigned char *assignments; /* by position in the listing */
	size_t started;             /* count of tests */
	VEC(struct live_test) live;
	double launched, active_at; /* the last sign of progress */
	double last_start;
	double silent_for; /* when it was timed out */
	double stop_at;    /* 0: when it likes */
	int ranks_seen, ranks_done;
	struct intvec rank_tests; /* the test that each rank last started */
	int rejected_switches;    /* that had been dropped when it began */

	bool fenced;
	bool unseen;       /* tests may be running that have had no start */
	bool has_suspects; /* an entry waits for tests that the process did not report */
	bool asked;        /* for a test, as a fed process does */
	bool spoiled;      /* what it says from now on does not count */
	bool timed_out, cancelled;
	double interrupted_at;  /* by a signal to the runner, or its deadline; 0 if not */
	char *awaited_program;  /* then, as interruption_program says it */
	bool reported;          /* the goal's one attempt has been made */
	bool explained;         /* a test's failure accounts for the way that it ends */
	bool sanitized;         /* a test's output holds a sanitizer's finding */
	int stray_gpu_error;    /* seen outside any test */
	struct cause *recurred; /* how the entry that it reruns failed again */
	struct inner_summary inner;
};

/* Takes over `order`. */
void tracker_init(struct tracker *tracker, const struct target *target, struct order order);
void tracker_release(struct tracker *tracker);
/* Gives the process one more test. */
void tracker_assign(struct tracker *tracker, int listed);
void tracker_hear(struct tracker *tracker, const struct event *event);
/* Its script has been given the status of a suite, and prints `summary`. */
void tracker_note_suite(struct tracker *tracker, const struct order *answer, struct span summary);
/* All that it was given have ended, so it has only to exit. */
bool tracker_tests_are_over(const struct tracker *tracker);
/* When the process counts as hung; may be INFINITY. */
double tracker_deadline(const struct tracker *tracker);
void tracker_time_out(struct tracker *tracker);
/* As a timeout, but no limit had a part in it. */
void tracker_hang_at_exit(struct tracker *tracker);
/* The run is being stopped: what is under way gets no result, and is named instead. */
void tracker_interrupt(struct tracker *tracker);
/* Whether the exit status is a sanitizer's rather than the program's. */
bool tracker_status_is_sanitizers(const struct tracker *tracker);
/* The process has ended, and its framework has said all that it will. */
void tracker_finish(struct tracker *tracker);
/* Makes the attempt that the goal still owes, if it does. */
void tracker_abandon(struct tracker *tracker, const char *reason);
/* After the end: it ran no test, though there was one for it. */
bool tracker_was_barren(const struct tracker *tracker);

/* For the tracker's own parts. */
int tracker_ranks(const struct tracker *tracker);
/* Takes over `attempt`. `output` and `report` are what its cause came from. */
void tracker_post_attempt(struct tracker *tracker, int listed, struct attempt attempt,
			  struct span output, struct span report);
/* Takes over `entry`, and says which tests came before it. */
void tracker_post_entry(struct tracker *tracker, struct news entry);
void tracker_post_inner(struct tracker *tracker, const struct event *event);
/* Makes the attempt of a live test, and forgets it. */
void tracker_conclude_test(struct tracker *tracker, size_t live_at);
/* The test may have many failures inside. */
bool tracker_is_whole_program(const struct tracker *tracker, const struct live_test *live);
/* Gives the test the output so far, and none that follows. */
void tracker_cut_output(struct tracker *tracker, struct live_test *live);
void tracker_forget_test(struct tracker *tracker, size_t live_at);
