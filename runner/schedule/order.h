/* What the plan asks of the executor. */
#pragma once

#include "schedule/suite.h"

enum order_type {
	/* Each of these is answered by one NEWS_ORDER_DONE, after whatever else it yields. */
	ORDER_BUILD,          /* a tree */
	ORDER_READ_DIFF,      /* between trunk and the checkout */
	ORDER_COMPARE_TRACES, /* of a failing run with those of two passing ones in a tree */
	ORDER_LIST,           /* a suite in a tree */
	ORDER_PRECOMPILE,     /* a suite */
	ORDER_RUN,            /* one process */
	ORDER_CONCLUDE,       /* write the result files that a suite's command asked for */
	ORDER_END_SERVERS,    /* the fork servers */
	/* These have no answer of their own. */
	ORDER_FEED,   /* the test that a process wanted, or with none, that it is to stop */
	ORDER_CANCEL, /* an earlier order */
	ORDER_ANSWER, /* to the script that waits for a suite */
	ORDER_CHECK_GPUS,
	ORDER_WARM_UP,     /* a server for reruns under these conditions */
	ORDER_END_DAEMONS, /* that a first pass's set-ups have left running */
};

/* What a process is run for. */
enum goal {
	GOAL_SUITE, /* the first attempts of all the tests that it is given */
	GOAL_TEST,  /* one attempt, of the last of them */
	GOAL_EACH,  /* a further attempt of each, for as long as the process lives */
	GOAL_INNER, /* one attempt, of the test `name` inside the last of them */
	GOAL_ENTRY, /* whether the failure `name` outside any test happens again */
};

enum answer {
	ANSWER_RUN_AS_IT_IS,
	ANSWER_PASSED,
	ANSWER_FAILED
};

/* Seconds into the run at which a failure began and ended. */
struct first_run {
	double began, ended;
	int test;    /* its id in the run */
	bool is_old; /* if the run is resumed, from before that */
};

struct order {
	enum order_type type;
	int id; /* from 1; for FEED, CANCEL and ANSWER, that of the order concerned */
	const struct suite_spec *suite;
	/* The method is all that applies. The predecessors are among `tests` instead. */
	struct conditions conditions;
	struct intvec tests; /* positions in the tree's listing */
	struct intvec gpus;  /* to check; for a process, set only when it must not see the others */
	struct strvec failing; /* to build trunk: the tests that have failed so far */
	struct intvec hunks;   /* to build a patched tree: positions in the diff, ascending */
	struct intvec traces;  /* to compare: their processes, the failing one first */
	const struct hunk_list *guilty; /* in which alone those differ; borrowed, and may be NULL */
	struct first_result *results; /* for CONCLUDE, each listed test's; for ANSWER, the failed */

	enum answer answer;
	struct suite_totals totals; /* for ANSWER */

	enum goal goal;
	const char *name;       /* borrowed from the run */
	double timeout;         /* for the goal's tests; 0 for none */
	struct first_run first; /* with `finds_leftovers` */
	int process;            /* its number in the run */
	int draw;               /* of random numbers, for a cold rerun; from 1 in each tree */
	int slot, slots;        /* which of how many workers it is */
	bool limit_is_ours;     /* reaching that timeout is no failure of a test's */
	bool finds_leftovers;   /* it is watched for files that the run has made since then */
	bool hides_leftovers;   /* those that an earlier such order was in doubt about */
	bool aside;             /* it takes no worker's slot, and gives way to the tests */
	bool may_preload;       /* its libraries may have been imported before the suite */
	bool first_pass;        /* it may write the user's result files */
	bool reports_entries;   /* its failures outside any test count */
	bool switched;          /* it has switches beyond the run's own, which a stack may reject */
	bool counts_inner;      /* failed tests inside a program may account for its exit status */
	bool wants_spare;       /* more fresh processes like it are likely to be needed */
	bool keeps_preloaders;  /* when the servers end; they hold nothing of the project */
	struct strvec excused;  /* the tests inside that must not fail it; see own_status.h */
	bool fresh_seeds, shift_layout;
};

/* The position of the goal's one test, or UNLISTED. */
int order_subject(const struct order *order);
/* Whether each of its tests gets an attempt. */
bool order_counts_each(const struct order *order);
void order_release(struct order *order);
