#include "session/record.h"

#include "base/clock.h"
#include "diagnose/failure.h"
#include "session/gpus.h"
#include "session/recall.h"
#include "session/repeat.h"
#include "session/target.h"

enum {
	MOST_BARREN_STARTS = 3,
	LIKE_CRASHES_TO_GIVE_UP = 25
};
#define HOPELESS_SECONDS 30.0

static void copy_tests(struct intvec *to, const struct intvec *from)
{
	VEC_EACH (test, from)
		VEC_PUSH(to, *test);
}

struct attempt job_attempt(const struct job *job, int test)
{
	struct attempt attempt = {.test = test,
				  .conditions.tree = job->request.conditions.tree,
				  .purpose = job->request.purpose,
				  .conditions.method = job->request.conditions.method,
				  .started = session_clock(job->suite->session)};

	copy_tests(&attempt.conditions.after, &job->request.conditions.after);
	return attempt;
}

struct job job_copy(const struct job *job)
{
	struct job copy = *job;

	copy.request.conditions.after = (struct intvec){0};
	copy_tests(&copy.request.conditions.after, &job->request.conditions.after);
	return copy;
}

void attempt_set_log(struct attempt *attempt, const struct excerpt *excerpt)
{
	attempt->log = excerpt->log;
	attempt->log_offset = excerpt->offset;
	attempt->log_length = (int)excerpt->length;
}

void record_settled(struct suite_run *suite, int listed, enum ending ending)
{
	if (suite->queue.items && suite->queue.items[listed].state != QUEUE_ABSENT)
		queue_set(&suite->queue, listed, QUEUE_FINISHED);
	if (suite->framework->settled)
		suite->framework->settled(suite->sides[TREE_CHANGE].plugin, listed, ending);
}

void record_give_up(struct suite_run *suite)
{
	suite->given_up = true;
	for (size_t listed = 0; listed < suite->queue.count; listed++)
		if (suite->queue.items[listed].state == QUEUE_PENDING)
			record_settled(suite, (int)listed, ENDING_UNFINISHED);
}

void record_stop_early(struct suite_run *suite)
{
	suite->session->first_pass_stopped |= suite->session->options->fail_fast;
	record_give_up(suite);
}

/* Reruns would tear down the fixtures that the rest of the first pass needs. */
static bool can_pause(const struct suite_run *suite)
{
	VEC_EACH (test, &suite->sides[TREE_CHANGE].listing.tests)
		if (test->reruns_alone)
			return false;
	return !suite->session->run->facts.advisory;
}

static void stop_if_asked(struct suite_run *suite)
{
	struct session *session = suite->session;
	size_t limit = session->options->fail_fast
			       ? 1
			       : (size_t)suite->sides[TREE_CHANGE].listing.stop_after;

	if (session->repeats || suite->given_up || suite->paused || !limit ||
	    suite->failures - suite->excused < limit)
		return;
	suite->paused = can_pause(suite);
	if (!suite->paused)
		record_stop_early(suite);
	else if (session->current == suite)
		session->current = NULL;
	/* A fed worker stops at its next `want`, with its fixtures torn down. */
	VEC_EACH (worker, &session->workers)
		if (worker_is_bulk(*worker) && !suite->framework->fed &&
		    (*worker)->ended + 1 < (*worker)->tests.len)
			worker_cancel(*worker);
}

static void stop_if_hopeless(struct suite_run *suite, const struct attempt *attempt)
{
	bool crashed = ending_is_failure(attempt->ending) && attempt->ending != ENDING_FAILED;
	double each;

	if (!crashed || !cause_same_root(attempt->cause, suite->crash_cause))
		suite->like_crashes = 0;
	suite->like_crashes += crashed;
	suite->crash_cause = attempt->cause;
	if (suite->passes || suite->like_crashes < LIKE_CRASHES_TO_GIVE_UP || suite->given_up)
		return;
	each = (clock_now() - suite->began) / (double)suite->failures;
	if (each * (double)(suite->queue.pending + suite->queue.taken) < HOPELESS_SECONDS)
		return;
	run_add_note(suite->session->run, NOTE_WARNING,
		     "%s: no test passed and %zu in a row ended their process in the same way, so "
		     "the rest were not run",
		     suite->config->name, suite->like_crashes);
	record_give_up(suite);
}

void record_failure(struct suite_run *suite, struct test *test)
{
	struct session *session = suite->session;

	session->failed++;
	suite->failures++;
	if (!session->triage)
		return;
	recall_evidence(suite, test);
	triage_add(session->triage, test->id);
}

static void count_first_attempt(struct suite_run *suite, const struct attempt *attempt)
{
	struct session *session = suite->session;
	int listed = session->listed_of.items[attempt->test];

	suite->passes += attempt->ending == ENDING_PASSED;
	if (listed != UNLISTED) {
		session->done += attempt->ending != ENDING_UNFINISHED;
		record_settled(suite, listed, attempt->ending);
	}
	if (ending_is_failure(attempt->ending)) {
		record_failure(suite, session->run->tests.items[attempt->test]);
		stop_if_asked(suite);
	}
	if (listed != UNLISTED && attempt->ending != ENDING_SKIPPED)
		stop_if_hopeless(suite, attempt);
}

static const struct attempt *store(struct session *session, struct attempt attempt)
{
	const struct attempt *stored =
		(attempt.seen = attempt.ending,
		 attempt.signs |= attempt.ending == ENDING_GPU_FAULT &&
						  string_equals(attempt.note, "passed natively")
					  ? (attempt.seen = ENDING_PASSED, SIGN_GPU_FAULT)
					  : 0,
		 run_add_attempt(session->run, attempt));

	if (session->options->progress)
		progress_attempt(session->options->progress, session->run, stored);
	return stored;
}

void record_commit(const struct job *job, struct attempt attempt)
{
	struct session *session = job->suite->session;

	if (session->repeats)
		repeats_take(session, attempt);
	else if (attempt.purpose == PURPOSE_FIRST)
		count_first_attempt(job->suite, store(session, attempt));
	else if (store(session, attempt) && session->triage)
		triage_done(session->triage, &job->request);
}

void record_displaced(struct job retry, struct attempt attempt, const char *reason)
{
	struct session *session = retry.suite->session;

	attempt.displaced = true;
	string_replace(&attempt.note, xstrdup(reason));
	retry.request.test = attempt.test;
	store(session, attempt);
	VEC_PUSH(&session->jobs, retry);
}

void record_alone(struct worker *worker, int listed, const char *reason)
{
	record_displaced(job_copy(&worker->job),
			 worker_attempt(worker, worker->job.suite->test_of[listed]), reason);
}

static bool was_starved(const struct worker *worker, const struct attempt *attempt,
			struct span report)
{
	if (!worker->shared || worker->job.exclusive || worker->cancelled)
		return false;
	if (attempt->ending == ENDING_SKIPPED)
		return skipped_for_memory(worker->session->stacks, report);
	return attempt->cause && attempt->cause->kind == KIND_GPU_OOM;
}

/* After the same predecessors, so that contention is forgiven and a leak is not. */
static void retry_with_gpu_to_itself(struct worker *worker, struct attempt attempt)
{
	struct job retry = job_copy(&worker->job);

	retry.exclusive = true;
	if (worker_is_bulk(worker))
		run_predecessors(worker->session->run, &attempt, &retry.request.conditions.after);
	record_displaced(retry, attempt, "it was short of GPU memory beside other workers");
}

static bool dropped_a_switch(struct worker *worker, const struct attempt *attempt,
			     struct span output, struct span report)
{
	struct session *session = worker->session;
	char *dropped;

	if (!worker->job.request.conditions.method.switches || attempt->ending == ENDING_PASSED)
		return false;
	dropped = stacks_drop_rejected(session->stacks, report);
	if (!dropped)
		dropped = stacks_drop_rejected(session->stacks, output);
	if (dropped) {
		run_add_note(session->run, NOTE_INFO,
			     "reruns went on without %s, which this version rejects", dropped);
		session->switches_dropped_at = worker->session->processes;
		servers_retire_switched(session);
	}
	free(dropped);
	/* A process that started before the drop may have failed for the same reason. */
	return worker->number <= session->switches_dropped_at && !worker->cancelled;
}

void record_attempt(struct worker *worker, struct attempt attempt, struct span output,
		    struct span report)
{
	worker->reported = true;
	if (was_starved(worker, &attempt, report))
		retry_with_gpu_to_itself(worker, attempt);
	else if (dropped_a_switch(worker, &attempt, output, report))
		record_displaced(job_copy(&worker->job), attempt, "a switch was rejected");
	else
		gpus_screen_attempt(worker, attempt);
}

/* The tests that one set-up serves: in GoogleTest, those with the same name up to the dot. */
static void skip_past_set_up(struct worker *worker)
{
	const struct listed_test *tests = worker->target->listing.tests.items;
	const char *first = tests[worker->tests.items[0]].name;
	size_t shared = strcspn(first, ".") + 1;

	VEC_EACH (listed, &worker->tests) {
		if (strncmp(tests[*listed].name, first, shared) != 0)
			continue;
		worker->assignments[*listed] = ACCOUNTED;
		record_settled(worker->job.suite, *listed, ENDING_UNFINISHED);
	}
}

void record_progress(struct worker *worker)
{
	struct suite_run *suite = worker->job.suite;
	bool alone_in_suite = suite->sides[TREE_CHANGE].listing.tests.items[0].group ==
			      VEC_LAST(&suite->sides[TREE_CHANGE].listing.tests)->group;

	if (worker->started)
		suite->barren_starts = 0;
	/* One that asked for a test and got none is not at fault. */
	if (worker->started || (worker->asked && !worker->tests.len && worker->ranks_done))
		return;
	if (!suite->framework->fed)
		skip_past_set_up(worker);
	/* Workers that were up together end for one reason, such as their server's death. */
	if (worker->number <= suite->barren_at)
		return;
	suite->barren_at = worker->session->processes;
	/* One broken program among CTest's many says nothing of the others. */
	if (++suite->barren_starts < MOST_BARREN_STARTS || !alone_in_suite || suite->given_up)
		return;
	run_add_note(suite->session->run, NOTE_WARNING,
		     "%s: %d processes in a row ended before running a test, so the rest were not "
		     "run",
		     suite->config->name, MOST_BARREN_STARTS);
	record_give_up(suite);
}
