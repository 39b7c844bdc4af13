/* What a failed test's unchanged reruns show: in which setting it fails, and how often. */
#pragma once

#include "model/run.h"
#include "verdict/rates.h"
#include "verdict/shortcuts.h"

enum setting {
	SETTING_ALONE,
	SETTING_ORDERED, /* after the tests that its worker had run */
	SETTING_COLD,    /* with empty caches */
	SETTINGS
};
extern const enum purpose setting_purposes[SETTINGS];
struct method setting_method(enum setting setting);

/* The reruns of one side in one setting. */
struct trial {
	struct tally tally;
	struct tally cold_starts; /* those of them that were not forks */
	int of_other_kind;        /* failures whose kind is not the first one's */
	int together;             /* runs that shared their process */
	int timeouts;
	int voids; /* attempts that neither passed nor failed */
	const struct attempt *last_void;
};

/* Whether a setting other than alone explains the failure. */
enum suspicion {
	SUSPICION_CLEARED,
	SUSPICION_OPEN,
	SUSPICION_PROVED
};

struct reruns {
	const struct run *run;
	const struct test *test;
	const struct attempt *first;   /* failed */
	const struct intvec *sequence; /* the worker's order, once it has been replayed */
	bool opaque;                   /* a whole command */
	bool forgiven;                 /* the first failure did not fail the test's own runner */
	bool dropped;                  /* nor the script that had started its suite */
	bool skips_alone;              /* as when it depends on an earlier test */
	bool needs_order; /* it fails alone on both sides, but not so on trunk in the suite's order
			   */
	struct shortcuts shortcuts;
	struct trial trials[SETTINGS];
	enum suspicion suspicions[SETTINGS];
	enum setting setting; /* in which the two sides are compared */
	int enough;           /* runs a side that show a steady result */
};

/* The test's first attempt must have failed. The result borrows from the run. */
void reruns_read(struct reruns *reruns, const struct run *run, const struct test *test);
struct trial reruns_trial(const struct reruns *reruns, int tree, enum setting setting);
/* Whether the attempt is one of that trial. */
bool reruns_holds(const struct reruns *reruns, const struct attempt *attempt, int tree,
		  enum setting setting);
/* Against a failure that stood, one that the test's own runner forgave is a pass. */
bool reruns_counts_failure(const struct reruns *reruns, const struct attempt *attempt);
/* Whether the attempt is a failure on the change that trunk must account for. */
bool reruns_must_explain(const struct reruns *reruns, const struct attempt *attempt);
/* Whether those failures happened in more than one place. */
bool reruns_vary(const struct reruns *reruns);
/* The reruns with empty caches after its predecessors. Only a failure like the first counts. */
struct trial reruns_cold_replays(const struct reruns *reruns);
/* The reruns without doubtful leftovers. Whatever is not a pass counts as a failure. */
struct tally reruns_clean(const struct reruns *reruns);
/* Of a rerun that a leftover may have helped, if all the reruns here passed; or NULL. */
const struct attempt_details *reruns_leftover(const struct reruns *reruns);
/* The reruns on the change, in the setting that is compared. */
struct tally reruns_here(const struct reruns *reruns);

/* Whether more attempts of a trial are pointless or not allowed. */
bool reruns_exhausted(const struct reruns *reruns, const struct trial *trial, int tree);
bool reruns_has_predecessors(const struct reruns *reruns);
/* Whether its worker had run more than other cases of the same parametrised test. */
bool test_follows_other_tests(const struct run *run, const struct test *test);
/* The test that its process ran first, found without listing all the predecessors. */
const struct test *test_opener(const struct run *run, const struct test *test);
/* Roughly the seconds that the test's worker had been running before it. */
double test_replay_cost(const struct run *run, const struct test *test);

/* Whether the attempt finished and was not spoiled by something else. */
bool attempt_stands(const struct attempt *attempt);
bool attempt_is_replay_on_trunk(const struct attempt *attempt);
/* Whether it failed, and yet passed for the test's own runner. */
bool attempt_is_forgiven(const struct attempt *attempt);
/* The first entry in that state which covers the test, or NULL. */
const struct quarantine_entry *quarantine_of(const struct run *run, const struct test *test,
					     enum quarantine_state state);
