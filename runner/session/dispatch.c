#include "session/dispatch.h"

#include "base/clock.h"
#include "session/entries.h"
#include "session/gpus.h"
#include "session/opaque.h"
#include "session/record.h"
#include "session/repeat.h"
#include "session/reruns.h"
#include "session/selection.h"
#include "session/target.h"

#include <limits.h>
#include <math.h>

/* Before anything is known of a suite's tests, its first batch is a sample of them. */
enum {
	FIRST_BATCH_SHARE = 2
};

static int most_workers(const struct suite_run *suite)
{
	return suite->jobs == JOBS_AUTO ? suite->session->cpus : suite->jobs;
}

static int slots_of(const struct suite_run *suite, struct needs needs)
{
	return MIN(MAX(needs.slots, 1), most_workers(suite));
}

/* A serial suite shares the machine with nothing, whichever of the two came first. */
static int free_slots(const struct suite_run *suite)
{
	int limit = most_workers(suite), used = 0;

	VEC_EACH (worker, &suite->session->workers) {
		limit = MIN(limit, most_workers((*worker)->job.suite));
		used += slots_of((*worker)->job.suite, (*worker)->needs);
	}
	return limit - used;
}

static bool framework_admits(struct suite_run *suite, int listed)
{
	return !suite->framework->admits ||
	       suite->framework->admits(suite->sides[TREE_CHANGE].plugin, listed);
}

static bool suite_admits(void *context, int listed)
{
	return framework_admits(context, listed);
}

static bool worker_admits(void *context, int listed)
{
	struct worker *worker = context;
	const struct queue_item *item = &worker->job.suite->queue.items[listed];

	return needs_equal(item->needs, worker->needs) &&
	       gpus_have_room(worker, item->gpu_memory_mib);
}

void dispatch_feed(struct worker *worker)
{
	struct suite_run *suite = worker->job.suite;
	int previous = worker->tests.len ? *VEC_LAST(&worker->tests) : -1;
	int listed = suite->given_up ? -1
				     : queue_take_next(&suite->queue, previous,
						       (struct admission){worker_admits, worker});

	if (listed >= 0)
		worker_assign(worker, listed);
}

static struct crew crew_of(const struct suite_run *suite)
{
	struct crew crew = {0};

	VEC_EACH (each, &suite->session->workers) {
		const struct worker *worker = *each;

		if (!worker_is_bulk(worker) || worker->spoiled ||
		    (worker->tests.len && worker->ended == worker->tests.len &&
		     !suite->framework->fed))
			continue;
		crew.busy++;
		crew.starting += !worker->tests.len;
		if (worker->live.len)
			crew_note_test(&crew, clock_now() - worker->live.items[0].started,
				       worker->live.items[0].started - worker->first_started);
	}
	return crew;
}

static bool takes_batches(const struct suite_run *suite)
{
	return !suite->framework->fed || suite->sides[TREE_CHANGE].launcher.words.len;
}

static int wanted_workers(struct suite_run *suite, double work, struct crew crew)
{
	if (suite->jobs != JOBS_AUTO)
		return suite->jobs;
	/* Where each test needs a process anyway, more workers cost nothing more. */
	if (takes_batches(suite) && !suite->pace.samples && suite->passes > 1)
		work = MAX(work, (double)suite->queue.pending *
					 (suite->pace.startup + suite->pace.first_test));
	/* Otherwise the shares of those that never start would each wait for another start-up. */
	return MAX(suite->promised_workers,
		   pace_workers(&suite->pace, work, crew, gpus_capacity(suite->session)));
}

static void take_batch(struct suite_run *suite, int first, struct crew crew, struct intvec *tests)
{
	struct queue *queue = &suite->queue;
	size_t most = suite->sides[TREE_CHANGE].listing.largest_batch;
	double typical = pace_typical(&suite->pace, crew);
	double work = queue_work(queue, typical);
	int workers = wanted_workers(suite, work, crew);
	double seconds = pace_batch_seconds(&suite->pace, work, workers, workers - crew.busy);
	bool blind = !suite->pace.samples && queue->unknown * 2 > queue->pending;

	suite->promised_workers = crew.busy + 1 < workers ? workers : 0;
	if (!most)
		most = SIZE_MAX;
	if (blind && most_workers(suite) > 1) {
		most = MIN(most, (queue->pending + queue->taken) /
						 (size_t)(FIRST_BATCH_SHARE * most_workers(suite)) +
					 1);
		seconds = INFINITY;
	}
	queue_take_batch(queue, first, seconds > 0 ? seconds : INFINITY, typical, most,
			 (struct admission){suite_admits, suite}, tests);
}

static void strand_like(struct suite_run *suite, struct needs needs)
{
	struct intvec tests = {0};

	for (size_t listed = 0; listed < suite->queue.count; listed++) {
		const struct queue_item *item = &suite->queue.items[listed];

		if (item->state != QUEUE_PENDING || item->needs.gpus != needs.gpus)
			continue;
		VEC_PUSH(&tests, suite->test_of[listed]);
		record_settled(suite, (int)listed, ENDING_UNFINISHED);
	}
	gpus_strand(suite->session, tests);
}

static bool start_bulk_worker(struct suite_run *suite)
{
	struct crew crew = crew_of(suite);
	double work = queue_work(&suite->queue, pace_typical(&suite->pace, crew));
	struct intvec tests = {0}, gpus = {0};
	const struct queue_item *item;
	enum placement placement;
	int first;

	if (suite->given_up)
		record_give_up(suite);
	if (suite->queue.pending <= (size_t)crew.starting || free_slots(suite) <= 0 ||
	    crew.busy >= wanted_workers(suite, work, crew))
		return false;
	first = queue_peek(&suite->queue, (struct admission){suite_admits, suite});
	if (first < 0)
		return false;
	item = &suite->queue.items[first];
	if (slots_of(suite, item->needs) > free_slots(suite))
		return false;
	placement = gpus_place(suite->session, item->needs, item->gpu_memory_mib, &gpus);
	if (placement == PLACEMENT_NEVER)
		strand_like(suite, item->needs);
	if (placement != PLACEMENT_MADE) {
		VEC_RELEASE(&gpus);
		return placement == PLACEMENT_NEVER;
	}
	if (takes_batches(suite))
		take_batch(suite, first, crew, &tests);
	worker_start((struct job){.suite = suite,
				  .request = {.test = -1, .conditions.start = START_COLLECTED}},
		     item->needs, tests, gpus);
	return true;
}

void dispatch_refuse(struct job job, enum ending ending, const char *reason)
{
	struct attempt attempt = job_attempt(&job, job.request.test);

	attempt.ending = ending;
	attempt.note = note_text(span_of(reason));
	record_commit(&job, attempt);
	VEC_RELEASE(&job.request.conditions.after);
}

/* The positions of the job's tests on its side. False when its own test is not there. */
static bool locate_tests(const struct job *job, struct intvec *tests)
{
	const struct session *session = job->suite->session;
	const struct target *target = &job->suite->sides[job->request.conditions.tree];
	int own = opaque_is_inner(job->suite, job->request.test)
			  ? opaque_holder(job->suite, job->request.test)
			  : session->listed_of.items[job->request.test];

	VEC_EACH (test, &job->request.conditions.after) {
		int listed = session->listed_of.items[*test];

		if (listed != UNLISTED && listed != own &&
		    (listed = target_find(target, listed)) >= 0)
			VEC_PUSH(tests, listed);
	}
	if (own == UNLISTED)
		return tests->len || job->suite->framework->fed;
	VEC_PUSH(tests, target_find(target, own));
	return *VEC_LAST(tests) >= 0;
}

static const char *why_impossible(const struct job *job)
{
	const struct test *test = job->suite->session->run->tests.items[job->request.test];
	const struct target *target = &job->suite->sides[job->request.conditions.tree];

	if (target->problem)
		return target->problem;
	if (opaque_is_inner(job->suite, test->id) &&
	    opaque_holder(job->suite, test->id) == UNLISTED)
		return "it ran before the run was resumed, inside a program that is no longer "
		       "known";
	if (test->scope != SCOPE_TEST && !job->suite->session->repeats &&
	    !entry_can_recur(job->suite, test))
		return "this step cannot be rerun by itself";
	return NULL;
}

static struct needs needs_of_job(const struct job *job, const struct intvec *tests)
{
	const struct target *target = &job->suite->sides[job->request.conditions.tree];
	struct needs needs = {.slots = 1, .gpus = (short)job->suite->config->gpus};

	if (tests->len)
		needs = selection_needs(target, *VEC_LAST(tests));
	VEC_EACH (test, tests)
		if (target->listing.tests.items[*test].reruns_alone)
			needs.slots = INT_MAX;
	needs.whole_gpu |= job->exclusive;
	return needs;
}

static void strand_job(struct job job)
{
	struct intvec stranded = {0};
	int listed = job.suite->session->listed_of.items[job.request.test];

	if (job.request.purpose != PURPOSE_FIRST) {
		dispatch_refuse(job, ENDING_UNUSABLE, "no healthy GPU is left");
		return;
	}
	VEC_PUSH(&stranded, job.request.test);
	gpus_strand(job.suite->session, stranded);
	if (listed != UNLISTED)
		record_settled(job.suite, listed, ENDING_UNFINISHED);
	VEC_RELEASE(&job.request.conditions.after);
}

/* False when it has to wait; otherwise the job has been taken over. */
static bool start_job(struct job job)
{
	struct session *session = job.suite->session;
	struct intvec tests = {0}, gpus = {0};
	enum placement placement = PLACEMENT_LATER;
	struct needs needs;

	/* It would hold up every new worker until the others were done. */
	if ((job.exclusive && session->current && session->current->queue.pending &&
	     session->workers.len) ||
	    free_slots(job.suite) <= 0 || !reruns_ready_side(&job))
		return false;
	if (why_impossible(&job)) {
		dispatch_refuse(job, ENDING_UNUSABLE, why_impossible(&job));
		return true;
	}
	if (opaque_answer_from_whole(&job)) {
		VEC_RELEASE(&job.request.conditions.after);
		return true;
	}
	if (!locate_tests(&job, &tests)) {
		VEC_RELEASE(&tests);
		dispatch_refuse(job, ENDING_ABSENT, "there is no such test here");
		return true;
	}
	needs = needs_of_job(&job, &tests);
	if (slots_of(job.suite, needs) <= free_slots(job.suite) &&
	    !(needs.slots == INT_MAX && session->current && job.request.purpose != PURPOSE_FIRST))
		placement = gpus_place(session, needs, job.suite->pace.gpu_memory_mib, &gpus);
	if (placement == PLACEMENT_MADE) {
		worker_start(job, needs, tests, gpus);
		return true;
	}
	if (placement == PLACEMENT_NEVER)
		strand_job(job);
	VEC_RELEASE(&tests);
	VEC_RELEASE(&gpus);
	return placement == PLACEMENT_NEVER;
}

static bool start_waiting_job(struct session *session)
{
	for (size_t at = 0; at < session->jobs.len; at++) {
		/* Starting one may add others, and move the list. */
		if (!start_job(session->jobs.items[at]))
			continue;
		session->jobs.len--;
		memmove(session->jobs.items + at, session->jobs.items + at + 1,
			(session->jobs.len - at) * sizeof(struct job));
		return true;
	}
	return false;
}

static bool has_room_for_rerun(const struct session *session)
{
	VEC_EACH (job, &session->jobs)
		if (job->request.purpose != PURPOSE_FIRST)
			return false;
	/* A serial suite finishes its first pass before anything else is run. */
	if (session->current && most_workers(session->current) == 1)
		return false;
	return !session->workers.len || free_slots(session->workers.items[0]->job.suite) > 0;
}

static bool queue_next_rerun(struct session *session)
{
	struct job job;

	if (!has_room_for_rerun(session) ||
	    !(session->repeats ? repeats_next(session, &job) : reruns_next(session, &job)))
		return false;
	VEC_PUSH(&session->jobs, job);
	return true;
}

bool dispatch(struct session *session)
{
	/* A bounded number, so that signals and deadlines are seen between them. */
	for (int started = 0; !session->stopping; started++) {
		if (started == 256)
			return true;
		if (!(session->current && start_bulk_worker(session->current)) &&
		    !start_waiting_job(session) && !queue_next_rerun(session))
			break;
	}
	return session->workers.len || session->held.len;
}
