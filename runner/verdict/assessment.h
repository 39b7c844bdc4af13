/*
 * All that follows from one failed test's attempts: the verdict so far, and the attempts that
 * could still improve it. The judge reads the first and the triage the second, so the two never
 * disagree about what is enough.
 */
#pragma once

#include "verdict/diagnosis.h"
#include "verdict/triage.h"
#include "verdict/trunk_runs.h"

/* The order in which the budget is spent, over all failures. */
enum urgency {
	URGENCY_CONFIRM,
	URGENCY_ONE_ON_TRUNK,
	URGENCY_DIAGNOSE,
	URGENCY_FIRST_LOOK,
	URGENCY_LOCATE,
	URGENCY_SECOND_LOOK,
	URGENCY_DETAIL,
	URGENCY_SPARE, /* the verdict stands without it */
	URGENCIES
};

enum cold_starts {
	COLD_NONE,
	COLD_ONE,
	COLD_ALL
};

/* Attempts that are wanted, all alike and independent of each other. */
struct step {
	enum urgency urgency;
	int test;
	int tree;
	enum purpose purpose;
	struct method method;
	const struct intvec *after; /* borrowed; NULL for all that its worker had run */
	enum cold_starts cold;
	int count;
	bool in_order;   /* as order_proof.h has it */
	bool earns_time; /* a replay that an excuse waits for, so the default budget grows by it */
	bool may_share;  /* its process with other failures */
	bool backward;   /* then, in the opposite order: what needs an earlier test passes */
};

/* Whether its attempts could change the verdict. */
bool step_compares(const struct step *step);

/* Why a verdict was given, where the tallies alone do not say. */
enum reason {
	REASON_TALLIES,
	REASON_NO_TRUNK,
	REASON_TOO_LITTLE,
	REASON_INDISTINCT,
	REASON_UNPROVED,
	REASON_WANDERING,
	REASON_OTHER_CAUSE,
	REASON_SEVERE,
	REASON_NO_DIFFERENCE,
	REASON_SETTING_OPEN,
	REASON_PASSES_IN_ORDER,
	REASON_ORDER_OPEN,
	REASON_ORDER_UNPROVABLE,
	REASON_COLD_IN_ORDER,
	REASON_LEFTOVER,
	REASON_TRUNK_SPOILED,
	REASON_POLLUTION_OPEN,
	REASON_DEEPER_DIFFERS,
	REASON_DEEPER_OPEN,
	REASON_SAMPLE,
};

/* What the compared members of a large group of like failures came to. */
enum precedent {
	PRECEDENT_NONE,
	PRECEDENT_NEW,
	PRECEDENT_BROKEN
};

/* It points into itself, so it must not be moved. */
struct assessment {
	struct resources resources;
	enum precedent precedent;
	struct reruns reruns;
	struct pollution pollution;
	struct diagnosis diagnosis;
	struct trunk_runs trunk_runs;
	enum verdict verdict;
	enum reason reason;
	VEC(struct step) steps;
	struct omissions omissions;
};

/* The test's first attempt must have failed. The resources shape the steps, never the verdict. */
void assessment_init(struct assessment *assessment, const struct run *run, const struct test *test,
		     const struct resources *resources, enum precedent precedent);
void assessment_release(struct assessment *assessment);
/* Adds the attempts that bring a side's trial in a setting up to `runs`. Trunk is
 * only run in the setting that is compared. */
void assessment_want_runs(struct assessment *assessment, int tree, enum setting setting, int runs,
			  enum urgency urgency);
/* Adds one diagnostic run of the diagnosis's subject. */
void assessment_want_diagnosis(struct assessment *assessment, int tree, struct method method,
			       enum urgency urgency);
/* The verdict, if trunk fails in the suite's order as it did alone. It mostly does. */
enum verdict assessment_likely_verdict(const struct assessment *assessment);
/* How urgent a replay of the test's worker is, given how urgent a quick one would be. */
enum urgency assessment_replay_urgency(const struct assessment *assessment, enum urgency if_quick);
/* Whether attempts are wanted that could change the verdict. */
bool assessment_is_comparing(const struct assessment *assessment);
/* The runs of trunk that the verdict rests on, with all their failures. */
struct tally assessment_trunk_tally(const struct assessment *assessment);
/* The same, with only the failures that account for one here. */
struct tally assessment_trunk_alike(const struct assessment *assessment);
