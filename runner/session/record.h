/* What follows from a finished attempt: it counts, or it is displaced and made again. */
#pragma once

#include "session/worker.h"

/* An attempt with what the job asks for filled in. */
struct attempt job_attempt(const struct job *job, int test);
struct job job_copy(const struct job *job);
void attempt_set_log(struct attempt *attempt, const struct excerpt *excerpt);

/* Takes over `attempt`. `output` and `report` are what its cause came from. */
void record_attempt(struct worker *worker, struct attempt attempt, struct span output,
		    struct span report);
/* Journals an attempt that counts, and tells whoever waits for it. */
void record_commit(const struct job *job, struct attempt attempt);
/* Journals an attempt that does not count, and has it made again by `retry`, which is taken over.
 */
void record_displaced(struct job retry, struct attempt attempt, const char *reason);
/* Has a test of a bulk worker run again, in a process of its own. */
void record_alone(struct worker *worker, int listed, const char *reason);
/* For a test that gets its first result with no process, or none at all (ENDING_UNFINISHED). */
void record_settled(struct suite_run *suite, int listed, enum ending ending);
/* A bulk worker has ended: gives up on what keeps its successors from running any test. */
void record_progress(struct worker *worker);
/* Hands a test whose first attempt failed to the triage. */
void record_failure(struct suite_run *suite, struct test *test);
/* The suite's first pass starts no more tests. */
void record_give_up(struct suite_run *suite);
/* Likewise, because it was asked to after so many failures; --fail-fast ends later suites too. */
void record_stop_early(struct suite_run *suite);
