/* A suite of the run, its tests in one tree, and the limits that apply to each. No I/O. */
#pragma once

#include "base/lineage.h"
#include "config/config.h"
#include "exec/framework.h"
#include "schedule/queue.h"

#include <time.h>

/* A test has no position in a listing when it is an entry, or was found in an opaque command. */
enum {
	UNLISTED = -1,
	MAYBE_LISTED = -2, /* under a name that is not steady */
};

/* A suite that a script started joins the run only once it turns out to have tests. */
enum {
	NO_ID = -1
};
/* Long enough never to cut a working test short, and shorter than CI systems allow a job. */
#define DEFAULT_TIMEOUT_SECONDS 1800.0

/* It outlives the plan and the executor. */
struct suite_spec {
	int id; /* position in the run's suites */
	const struct suite_config *config;
	const struct config *common; /* what applies to every suite */
	const struct framework *framework;
	struct command command; /* as given */
	bool opaque;            /* one test, which is the whole command */
	double timeout;         /* for each test; 0 for none */
	int jobs;               /* 0: what the command asks for */
	bool takes_over; /* the frameworks that its command starts become suites of their own */

	const struct suite_spec *started_by; /* NULL, or that script */
	const struct buf *reads; /* the script's uses of files; see worker/script_reads.h */
	size_t reads_before;     /* the bytes of those that came before this suite */
	int driver; /* in there, the tag of the Python program that started it inside itself */
	struct lineage lineage; /* of its process */
	int64_t began;          /* by file_clock_now, if a script started it */
	bool follows_a_suite;
	struct strvec choices; /* the script's, as started_suite_choices gives them */
};

struct listed_suite {
	const struct suite_spec *spec;
	struct listing listing;
	int *occurrences;  /* for each test: earlier ones of the same name */
	void *plugin;      /* the framework's own state */
	double cold_start; /* seconds that a fed process took to collect */
	bool forkable;     /* then, so that others need not */
	bool exclusive;    /* collecting takes a port or deletes files, so none does it early */
	bool serves;       /* it may hold that port until its process ends */
	bool launched;     /* under mpirun or torchrun */
};

/* Call once the listing is complete. */
void listed_count_occurrences(struct listed_suite *suite);
/* The position in `other` of a test of the change's listing, UNLISTED or MAYBE_LISTED. */
int listed_find(const struct listed_suite *other, const struct listed_suite *change, int test);
/* The configuration's rules for a test, folded into one. Its `match` is NULL. */
struct test_rule listed_rule(const struct listed_suite *suite, int test);
/* What a test needs of its process. */
struct needs listed_needs(const struct listed_suite *suite, int test);
/* Seconds; 0 for no limit. */
double listed_timeout(const struct listed_suite *suite, int test);
/* How long a process may take to reach its first test; may be INFINITY. */
double suite_startup_limit(const struct suite_spec *spec);
