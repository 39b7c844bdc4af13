/* What a failed test's unchanged reruns show: in which setting it fails, and how often. */
#pragma once

#include "model/run.h"
#include "verdict/rates.h"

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

struct dossier {
	const struct run *run;
	const struct test *test;
	const struct attempt *first;   /* failed */
	const struct intvec *sequence; /* the worker's order, once it has been replayed */
	bool opaque;                   /* a whole command */
	struct trial trials[SETTINGS];
	enum suspicion suspicions[SETTINGS];
	enum setting setting; /* in which the two sides are compared */
	int enough;           /* runs a side that show a steady result */
};

/* The test's first attempt must have failed. The dossier borrows from the run. */
void dossier_read(struct dossier *dossier, const struct run *run, const struct test *test);
struct trial dossier_trial(const struct dossier *dossier, enum side side, enum setting setting);
/* Whether the attempt is one of that trial. */
bool dossier_holds(const struct dossier *dossier, const struct attempt *attempt, enum side side,
		   enum setting setting);
/* Whether the attempt is a failure on the change that trunk must account for. */
bool dossier_must_explain(const struct dossier *dossier, const struct attempt *attempt);
/* The reruns on the change, in the setting that is compared. */
struct tally dossier_here(const struct dossier *dossier);

/* Whether more attempts of a trial are pointless or not allowed. */
bool dossier_exhausted(const struct dossier *dossier, const struct trial *trial, enum side side);
bool dossier_has_predecessors(const struct dossier *dossier);
/* Roughly the seconds that the test's worker had been running before it. */
double dossier_replay_cost(const struct dossier *dossier);

/* Whether the attempt finished and was not spoiled by something else. */
bool attempt_stands(const struct attempt *attempt);
/* The first entry in that state which covers the test, or NULL. */
const struct quarantine_entry *quarantine_of(const struct run *run, const struct test *test,
					     enum quarantine_state state);
