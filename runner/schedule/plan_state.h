/* What the parts of the plan share, and the simplest things to do with it. */
#pragma once

#include "schedule/pace.h"
#include "schedule/plan.h"
#include "verdict/triage.h"

enum readiness {
	NOT_ASKED,
	ASKED,
	READY,
	UNUSABLE
};

/* A tree's build, or a suite's listing in a tree. */
struct prerequisite {
	enum readiness state;
	char *problem;
	const struct listed_suite *tests;
};

enum suite_phase {
	SUITE_WAITING,
	SUITE_LISTING,
	SUITE_PRECOMPILING,
	SUITE_RUNNING,
	SUITE_PAUSED, /* it would stop early, unless its failures turn out not to block */
	SUITE_RAN,
	SUITE_CONCLUDED,
};

/* Of a test of trunk; see own_order.h. */
struct counterpart {
	int position; /* in the change's listing */
	bool follows_others;
	int deaths; /* of trunk's process in it, during runs in order */
};

struct planned_suite {
	const struct suite_spec *spec;
	enum suite_phase phase;
	const struct listed_suite *tests;     /* of the change; NULL until they are listed */
	VEC(struct prerequisite) listings;    /* by tree */
	VEC(struct counterpart) counterparts; /* by position on trunk, once they are needed */
	int jobs;
	int *test_of; /* for each listed test of the change: its id in the run, or -1 */
	struct queue queue;
	struct pace pace;
	int promised_workers; /* that the last batch was cut for, until all have started */
	double began, ended;  /* its first pass, or the part of it up to a pause */
	int script;           /* the order of the script that started it, or 0 */
	bool awaited;         /* that script is waiting for its status */

	bool is_followed_up, needs_trunk; /* for one of its failures */
	bool warmed_up;

	size_t passes, failures;
	size_t excused; /* failures that do not count towards stopping early */
	bool pausing;   /* its workers get no more tests, so that it can pause */
	bool given_up;  /* its first pass starts no more tests */
	struct {
		size_t starts; /* processes in a row that ran no test */
		int newest;    /* process, when the last of those ended */
	} barren;
	struct {
		size_t count;              /* tests in a row that ended their process in one way */
		const struct cause *cause; /* that way */
	} crashes;

	struct intvec entries;     /* ids of its failures outside any test */
	size_t entry_predecessors; /* that those hold together */
	VEC(struct doubtful_entry *) doubtful_entries;
	VEC(struct inner_results *) whole_reruns;
	VEC(struct status_check *) status_checks; /* that are still to be made; see own_status.h */
	bool status_checks_found;
};

/* The reason for a process. */
struct job {
	struct planned_suite *suite;
	struct request request; /* with a test of -1: first attempts, from the suite's queue */
	bool exclusive;         /* nothing else may use its GPUs meanwhile */
	struct status_check *status_check; /* borrowed; it then makes no attempts */
};

/* An order that has been given and is not yet done. */
struct task {
	int id;
	enum order_type type;
	struct job job; /* for a step, just its suite and tree */
	double began;
	bool cancelled, aside;

	const struct listed_suite *listed;
	struct needs needs;
	struct intvec gpus;    /* that it is counted on; empty before they are known */
	struct intvec tests;   /* given to it, in order */
	struct intvec members; /* under GOAL_EACH, their ids in the run; -1 once answered */
	uint64_t sequence;     /* a hash of those that have been */
	int process, slot, reserved_mib;
	size_t started, ended; /* counts of `tests` */
	int running;           /* the test that it last started */
	double first_started, running_since;
	bool first_pass;
	bool hides_gpus;
	bool shared;       /* another worker ran at the same time */
	bool met_death;    /* it replays trunk, and died in a test that is not yet left out */
	bool winding_down; /* it will run no more tests */
	bool cut_short; /* by stopping early: the tests that it still gets through do not count */
	struct inner_results *inner;
};

struct budget {
	bool running;
	double since;
	double used;     /* by first passes that paused for verdicts */
	double building; /* trunk, or checking a status, while it was running */
	double grown;    /* for the replays that excuses wait for */
};

struct plan {
	struct run *run;
	struct plan_options options;
	struct capacity capacity;
	const struct devices *devices;
	double now;

	VEC(struct planned_suite *) suites;
	VEC(struct prerequisite) trees;
	struct intvec listed_of; /* for each test of the run: its position, or UNLISTED */
	struct intvec holder_of; /* likewise, that of the program in which it was found */
	size_t resumed_tests;    /* that the run held when the plan took it up */

	VEC(struct order) outbox;
	VEC(struct task *) tasks;
	VEC(struct job) jobs; /* waiting for room */
	VEC(struct held_attempt *) held;
	struct intvec retired_gpus;
	int orders, processes;
	int old_processes; /* how many of those are from before the run was resumed */

	struct triage *triage;       /* NULL when failures are not looked into */
	struct intvec unexamined;    /* failed tests that wait for their evidence */
	struct intvec passed_flakes; /* see flake_checks.h */
	struct repeats *repeats;
	bool judged;                /* nothing that runs from now on can change a verdict */
	struct blaming *blaming;    /* NULL until then */
	struct tracing *tracing;    /* likewise */
	VEC(struct attempt) trials; /* that have ended since then; they never join the run */
	struct budget budget;

	struct run_end figures;
	size_t done, total, failed;
	bool servers_may_run;
	bool first_passes_stopped; /* by --fail-fast */
	bool busy;                 /* it has more to decide at once */
	bool stopping, finished;
	struct error *error;
};

/* Gives the order its id, and takes over both. */
struct task *plan_order(struct plan *plan, struct order order, struct job job);
/* For an order that takes no worker. */
void plan_order_step(struct plan *plan, struct order order, struct planned_suite *suite);
void plan_cancel(struct plan *plan, struct task *task);
struct task *plan_find_task(const struct plan *plan, int id);
void plan_forget_task(struct plan *plan, struct task *task);
int plan_workers(const struct plan *plan);
struct planned_suite *plan_find_suite(const struct plan *plan, const struct suite_spec *spec);
struct planned_suite *plan_suite_of(const struct plan *plan, const struct test *test);
/* Whether it is a script that does nothing just now but wait for a suite. */
bool plan_script_waits(const struct plan *plan, const struct planned_suite *suite);
/* Whether a script waits for it, and only the verdicts are missing. */
bool suite_awaits_verdicts(const struct planned_suite *suite);
/* A suite whose first pass is starting tests, or NULL. */
struct planned_suite *plan_running_suite(const struct plan *plan);
/* The test's position in the change's listing, or UNLISTED. */
int plan_position(const struct plan *plan, int test);
struct prerequisite *plan_tree(struct plan *plan, int tree);
struct prerequisite *suite_listing(struct planned_suite *suite, int tree);

/* For a test that has its first result, or (ENDING_UNFINISHED) will get none. */
void suite_settle(struct planned_suite *suite, int listed, enum ending ending);
/* The suite's first pass starts no more tests. */
void suite_give_up(struct planned_suite *suite);

static inline bool job_is_bulk(const struct job *job)
{
	return job->request.test < 0;
}
bool task_makes_first_attempts(const struct task *task);
/* Of the job's own test alone. */
struct job job_copy(const struct job *job);
void job_release(struct job *job);
/* Fills in what the job asks for. The attempt keeps its own start. */
void job_describe(const struct job *job, int test, struct attempt *attempt);
