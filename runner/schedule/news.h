/* What the executor tells the plan. */
#pragma once

#include "device/monitor.h"
#include "schedule/suite.h"

enum news_type {
	NEWS_SUITE_FOUND,      /* `suite`; if a script started it, `order` is the script's */
	NEWS_SUITE_ABANDONED,  /* the script no longer waits for `suite` */
	NEWS_SUITE_UNFOLLOWED, /* the script `suite` runs the suite `name` by itself */
	NEWS_GPUS_CHECKED,     /* `devices` have become known, or the health of one has changed */
	NEWS_NOTE,             /* `level`, `text` */
	NEWS_OUTPUT,           /* `text` is for the terminal */
	NEWS_BREAKDOWN,        /* the run cannot go on: `problem`, `error_kind` */
	NEWS_FLAKE_PASSED,     /* the run's test `test`, which the history knows as flaky */
	/* The rest concern an order. */
	NEWS_TEST_WANTED,   /* to be answered by ORDER_FEED */
	NEWS_TEST_STARTED,  /* `test`, `process`, `startup` */
	NEWS_ATTEMPT_ENDED, /* `attempt`, `doubt`; where each test counts, `test` */
	NEWS_INNER_TEST,    /* a result from inside the program `test`: `name`, `file`, `attempt` */
	NEWS_ENTRY,         /* a failure outside any test: `scope`, `name`, `file`, `attempt`... */
	NEWS_WINDING_DOWN,  /* the process will run no more tests */
	NEWS_ORDER_DONE,    /* `problem`; for a listing, `tests`; for a process, `barren` */
};

/* Why an attempt may say nothing of its test. */
enum doubt {
	DOUBT_NONE,
	DOUBT_GPU_MEMORY, /* it ran short, perhaps because of other workers */
	DOUBT_REJECTED_SWITCH,
	DOUBT_UNCLEAR, /* only a process of its own can tell how it ends; the note says why */
};

/* The tests of a listing that this run takes. Both have one item for each listed test. */
struct selection {
	int *test_of; /* its id in the run, or -1 */
	struct queue_item *items;
};

struct news {
	enum news_type type;
	int order;
	double at; /* seconds into the run */
	const struct suite_spec *suite;
	const struct devices *devices;
	enum note_level level;
	char *text;
	char *problem; /* NULL when all went well */
	enum error_kind error_kind;

	int tree;                         /* that was built or listed */
	const struct listed_suite *tests; /* lent for the rest of the run */
	const struct diff *diff;          /* likewise */
	struct trace_result traced;
	struct selection selection; /* added by the session, for the change */
	bool barren;                /* it ran no test, though there was one for it */

	int test; /* position in the listing */
	int process;
	double startup; /* seconds from the launch to the process's first test */
	/* Its test, purpose, tree, method and predecessors are for the plan to fill in. */
	struct attempt attempt;
	enum doubt doubt;
	char *name, *file; /* as reports show them */
	enum scope scope;
	size_t reached;         /* how many of the order's tests came before the entry */
	struct intvec suspects; /* the entry lapses if one of these, run alone, ends its process */
};

/* Frees what nobody has taken out. */
void news_release(struct news *news);
