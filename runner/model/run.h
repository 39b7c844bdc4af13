/* Everything known about one invocation of `culprit run`, or one imported JUnit file. */
#pragma once

#include "model/diff.h"
#include "model/divergence.h"
#include "model/evidence.h"
#include "model/judgement.h"

#include "base/strmap.h"

struct platform {
	char *key; /* what history is keyed by: GPU model, driver and toolkit major version */
	char *gpu; /* the model; NULL without a GPU */
	int gpu_count;
	char *driver;
	char *toolkit;
};
extern const struct shape platform_shape;

struct run_facts {
	char *id; /* random; shows that two folders hold the same run */
	char *version;
	int64_t started_at; /* Unix time */
	struct revision revision;
	struct platform platform;
	char *variant;
	char *leg;            /* of the CI job's matrix */
	char *job;            /* the CI job, without its shard */
	char *url;            /* of the CI run */
	struct strvec seeds;  /* NAME=VALUE */
	struct method method; /* of the first run, under --sanitize or --core-dumps */
	int shard, shards;    /* from 1; 0 when not sharded */
	bool on_trunk;        /* --record */
	bool advisory;
	bool merged;         /* a shard in a folder that should hold all the others too */
	bool copied;         /* into this folder by `culprit report` */
	bool imported;       /* read from another runner's JUnit file */
	bool handpicked;     /* by --filter or --last-failed */
	bool no_reruns;      /* turned off by the user */
	bool excuses_alone;  /* its release never ran trunk in the suite's order */
	char *trunk_problem; /* why trunk could not be run or its history read */
	struct quarantine_list quarantine;
	char *configuration;     /* the effective one, as JSON text */
	char *max_lost;          /* the number given with --max-lost */
	char *edits;             /* a hash of how the tracked files differ from the commit */
	struct strvec variables; /* NAME=HASH: with `edits`, what --resume must find unchanged */
};
extern const struct shape run_facts_shape;

/* Code to run tests from, beside the change and trunk: a commit with hunks applied to it. */
struct patched_tree {
	char *commit;
	struct hunk_list hunks;
};
extern const struct shape patched_tree_shape;

/* Stands among the names of packages. */
#define DRIVER_NAME "GPU-driver"

/* What became of the status that a script was given for a suite. */
enum suite_fate {
	SUITE_PASSED_ITS_SCRIPT, /* or no script started it */
	SUITE_FAILED_ITS_SCRIPT, /* so the script may have left out its later steps */
	SUITE_STATUS_DROPPED,    /* it was a failure, and the script passed all the same */
};

struct suite {
	char *name;
	char *framework;
	struct strvec command;
	char *directory;   /* where it runs: below the repository root, or absolute outside one */
	struct strvec env; /* the configured variables and those that the stack profiles know */
	double timeout;
	int listed;        /* tests in all shards together */
	char *list_hash;   /* of their names: shards must agree on it */
	char *plan_hash;   /* of which shard got which test: likewise */
	char *selectors;   /* a hash of the variables that choose among its tests, if any are set */
	bool filtered;     /* culprit's own filters left tests out */
	bool reruns_whole; /* the tests inside its command cannot be rerun one by one */
	bool shares_process; /* CTest entries of one program could run in one process */
	bool used_gpu_on_trunk;
	struct strvec versions; /* of a trunk run: "NAME VERSION" of the driver and the packages */
	struct strvec drift; /* "NAME THEN NOW" of those that differ from the baseline's record */
	struct shortfall shortfall;
	struct shortfall
		older_shortfall; /* what an older record adds to one that is partial or missing */
	char *started_by;        /* the name of the suite whose command started it, if one did */
	enum suite_fate fate;
	struct strvec unfollowed; /* the names of the suites that its command ran by itself */
};
extern const struct shape suite_shape;

enum scope {
	SCOPE_TEST,
	SCOPE_COLLECTION,
	SCOPE_PROCESS
};
extern const char *const scope_names[];

struct test {
	int id;         /* position in the run's tests */
	int suite;      /* position in the run's suites */
	char *name;     /* the framework's id, as clean text on one line */
	int occurrence; /* counts earlier tests of the same name in the suite */
	enum scope scope;
	int line;
	enum status status; /* set by judge_run */
	char *file; /* relative to the repository root when inside it; neighbours may share it */
	/* For a redacted name: the quarantine's patterns that its real name matches, each in a
	 * line. */
	char *matches;
	struct attempt *attempts; /* oldest first */
	struct trunk_evidence *evidence;

	struct judgement *judgement; /* set by judge_run, exactly when the status is failed */
};
extern const struct shape test_shape;

enum note_level {
	NOTE_INFO,
	NOTE_WARNING,
	NOTE_DISTRUST, /* the run cannot be trusted: exit 3 at best */
};

struct note {
	enum note_level level;
	char *text;   /* a plain sentence, which may quote test output */
	bool passing; /* says why the run stopped short, and lapses when it is resumed */
};
extern const struct shape note_shape;

/* A GPU failed a health check. Attempts that failed on it are displaced, or else `infra`. */
struct health_event {
	char *gpu; /* UUID */
	char *problem;
	double at;              /* seconds into the run */
	struct intvec stranded; /* tests that could not move to another GPU */
};
extern const struct shape health_event_shape;

struct run_end {
	double duration;
	double first_pass;  /* seconds until the last first attempt ended */
	double verdicts;    /* likewise, until only the searches for a cause were left */
	double trunk_build; /* seconds */
	int budget_needed;  /* seconds that would have let the comparisons finish, or 0 */
	int workers;        /* the most at once */
	int signal;         /* that interrupted it */
	bool budget_spent;
};
extern const struct shape run_end_shape;

struct run {
	struct run_facts facts;
	VEC(struct patched_tree) patched_trees; /* they follow TREE_TRUNK */
	VEC(struct suite) suites;
	VEC(struct test *) tests;
	VEC(struct note) notes;
	VEC(struct health_event) health;
	VEC(struct difference) differences;
	VEC(struct blame) blames;
	VEC(struct divergence) divergences;
	bool ended; /* false when the runner was killed */
	struct run_end end;

	size_t attempt_count;
	VEC(struct test *) test_blocks;
	VEC(struct attempt *) attempt_blocks;
	VEC(struct intvec) first_attempts; /* by process: its tests, in the order they ran */
};

/* The runs of one results folder, or of several merged. */
struct results {
	VEC(struct run *) runs;
};

/* `attempt` walks over a test's attempts. */
#define EACH_ATTEMPT(each, test)                                                                   \
	for (const struct attempt *each = (test)->attempts; (each); (each) = (each)->next)

/* These take over what the value owns, and lend the stored copy. */
struct test *run_add_test(struct run *run, struct test test);
struct attempt *run_add_attempt(struct run *run, struct attempt attempt);
/* In the order in which they were added. */
struct attempt *run_attempt(const struct run *run, size_t position);
size_t run_tree_count(const struct run *run);
/* The last search for the guilty hunks of a test that is judged `new`, or NULL. */
const struct blame *run_blame(const struct run *run, const struct test *test);
/* Likewise; one against another tree holds only while the failure is new. */
const struct divergence *run_divergence(const struct run *run, const struct test *test);
/* The test that stands for an opaque suite's command itself, or NULL. */
const struct test *run_opaque_entry(const struct run *run, int suite);
/* A note that the run already has is not added again. */
void run_add_note(struct run *run, enum note_level level, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Why the run stopped short and cannot be trusted, until it is resumed. */
void run_add_passing_note(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Resuming ends this too, but it casts no doubt. */
void run_add_passing_warning(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether the entry is about this test, whatever its state. */
bool test_is_covered(const struct run *run, const struct test *test,
		     const struct quarantine_entry *entry);
/* The first attempt that counts: the suite's own run, finished and not displaced. Or NULL. */
const struct attempt *test_first_attempt(const struct test *test);
/* Appends the tests that ran before `attempt` in its process. */
void run_predecessors(const struct run *run, const struct attempt *attempt, struct intvec *tests);
/* Forgets how the run ended, and that it was merged. */
void run_reopen(struct run *run);
void run_free(struct run *run);
void results_release(struct results *results);
