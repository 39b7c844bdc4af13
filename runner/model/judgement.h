/* What is concluded about a failed test. Derived from the journal, never stored in it. */
#pragma once

#include "model/attempt.h"

enum status {
	STATUS_NOT_RUN,
	STATUS_PASSED,
	STATUS_FAILED,
	STATUS_SKIPPED
};
extern const char *const status_names[];

/* In the order in which the rules are tried. */
enum verdict {
	VERDICT_INFRA,
	VERDICT_UNSTABLE,
	VERDICT_UNCOMPARED,
	VERDICT_NEW,
	VERDICT_NEW_FLAKY,
	VERDICT_BROKEN_ON_TRUNK,
	VERDICT_FLAKY,
};
extern const char *const verdict_names[];
bool verdict_blocks(enum verdict verdict);

struct tally {
	int failures, runs;
};

struct judgement {
	enum verdict verdict;
	struct cause *cause;          /* owned; the most accurate account, and never NULL */
	const struct attempt *source; /* the attempt that it mainly comes from; NULL if none ran */
	/* Reruns here, without the first failure, and trunk's runs. Failures of any cause count. */
	struct tally here, trunk;
	/* Plain sentences, which may quote test output: reports must escape them. */
	char *evidence;            /* "failed 9 of 30 runs here, 0 of 50 on trunk" */
	struct strvec clues;       /* "passes with caches off: suspect a stale cache entry" */
	struct strvec polluted_by; /* test names */
	struct intvec after;       /* the predecessors that it needs in order to fail */
	struct method method;      /* what it needs in order to fail, such as cold caches */
	enum purpose sampled;      /* the kind of rerun that `here` counts */
	size_t sampled_after;      /* and how many tests ran before each */
	unsigned doubted;          /* the shortcuts whose reruns it leaves out */
	int group;                 /* failures of one run that share a root cause share this */
};

void judgement_free(struct judgement *judgement);
/* Whether an attempt speaks about how often the test fails, so that history should keep it. */
bool judgement_counts(const struct judgement *judgement, const struct attempt *attempt);
