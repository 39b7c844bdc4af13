/* Evidence in, verdicts out. No I/O. */
#pragma once

#include "model/run.h"

/* Sets each test's status and judgement from the rest of the run. May be called again. */
void judge_run(struct run *run);

struct outcome {
	size_t tests, passed, failed, skipped, not_run;
	size_t by_verdict[VERDICT_FLAKY + 1];
	size_t blocking;
	size_t lost;          /* tests that pass on trunk, where so many have gone that it blocks */
	struct strvec losses; /* sentences that say so */
	struct strvec distrust; /* sentences: why the results cannot be trusted */
	int exit_status;        /* of `run` and `report` */
};

/* Judges every run, then the whole: shards, unfinished runs, nothing but skips. */
void judge_results(struct results *results, struct outcome *outcome);
/*
 * The same for the results of one job, which has just ended: the other shards are not expected,
 * and a signal that interrupted the last run sets the exit status.
 */
void judge_own_results(struct results *results, struct outcome *outcome);
void outcome_release(struct outcome *outcome);
