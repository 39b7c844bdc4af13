/*
 * All that follows from one failed test's attempts: the verdict so far, and the attempts that
 * could still improve it. The judge reads the first and the inquiry the second, so the two never
 * disagree about what is enough.
 */
#pragma once

#include "verdict/account.h"
#include "verdict/baseline.h"
#include "verdict/inquiry.h"

/* The order in which the budget is spent, over all failures. */
enum urgency {
	URGENCY_CONFIRM,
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
	enum side side;
	enum purpose purpose;
	struct method method;
	const struct intvec *after; /* borrowed; NULL for all that its worker had run */
	enum cold_starts cold;
	int count;
};

/* Why a verdict was given, where the tallies alone do not say. */
enum reason {
	REASON_TALLIES,
	REASON_NO_TRUNK,
	REASON_TOO_LITTLE,
	REASON_INDISTINCT,
	REASON_OTHER_CAUSE,
	REASON_SEVERE,
	REASON_NO_DIFFERENCE,
	REASON_SETTING_OPEN,
	REASON_BISECTION_OPEN,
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
struct study {
	struct means means;
	enum precedent precedent;
	struct dossier dossier;
	struct bisection bisection;
	struct account account;
	struct baseline baseline;
	enum verdict verdict;
	enum reason reason;
	VEC(struct step) steps;
	unsigned missed_tools;
};

/* The test's first attempt must have failed. The means shape the steps, never the verdict. */
void study_init(struct study *study, const struct run *run, const struct test *test,
		const struct means *means, enum precedent precedent);
void study_release(struct study *study);
/* Adds the attempts that bring a side's trial in a setting up to `runs`. Trunk is
 * only run in the setting that is compared. */
void study_want_runs(struct study *study, enum side side, enum setting setting, int runs,
		     enum urgency urgency);
/* Adds one diagnostic run of the account's subject. */
void study_want_diagnosis(struct study *study, enum side side, struct method method,
			  enum urgency urgency);
/* Whether attempts are wanted that could change the verdict. */
bool study_is_comparing(const struct study *study);
