/* What all reports need to know beyond the results: the root causes, in order of importance. */
#pragma once

#include "report/report.h"

struct member {
	int run; /* position in the results */
	const struct test *test;
};

enum weight {
	WEIGHT_BLOCKING,
	WEIGHT_INFRA,
	WEIGHT_EXCUSED,
};

/* Failures with one root cause and one weight, from however many runs. */
struct problem {
	enum weight weight;
	struct member shown;        /* the one whose account is shown */
	VEC(struct member) members; /* in the order of runs, then of tests */
};

struct digest {
	const struct report *report;
	VEC(struct problem) problems; /* blocking first */
	int **groups;                 /* by run and failed test: its problem's position */
	struct strvec platforms;      /* for each run, what sets it apart; "" if nothing does */
	size_t platform_count;        /* how many of those differ */
	VEC(struct member) run_again; /* tests with a displaced attempt */
	VEC(struct member) not_run;   /* the first few */
	bool several_suites;          /* then a test's name alone may be ambiguous */
};

void digest_init(struct digest *digest, const struct report *report);
void digest_release(struct digest *digest);
const struct run *digest_run(const struct digest *digest, struct member member);
/* The first of a test's attempts that something else spoiled, or NULL. */
const struct attempt *displaced_attempt(const struct test *test);
