#include "schedule/jobs.h"

#include "model/shown.h"
#include "schedule/counting.h"
#include "schedule/entries.h"
#include "schedule/health.h"
#include "schedule/inner_tests.h"
#include "schedule/own_order.h"
#include "schedule/slots.h"
#include "schedule/time_limits.h"

#include <limits.h>

enum progress {
	JOB_WAITS,
	JOB_PREPARING, /* something that it needs has just been ordered */
	JOB_TAKEN,     /* started or answered */
};

static void answer_unrun(struct plan *plan, struct job job, int test, enum ending ending,
			 const char *reason)
{
	struct attempt attempt = {
		.seen = ending, .started = plan->now, .note = shown_note(span_of(reason))};

	job.request.test = test;
	job_describe(&job, test, &attempt);
	count_attempt(plan, &job, attempt);
}

static enum progress refuse(struct plan *plan, struct job job, enum ending ending,
			    const char *reason)
{
	if (!job.request.together.len)
		answer_unrun(plan, job, job.request.test, ending, reason);
	VEC_EACH (member, &job.request.together)
		answer_unrun(plan, job, *member, ending, reason);
	job_release(&job);
	return JOB_TAKEN;
}

/* The positions of the job's tests in its tree. False when its own test is not there. */
static bool locate_tests(const struct plan *plan, const struct job *job,
			 const struct listed_suite *there, struct intvec *tests)
{
	const struct listed_suite *change = job->suite->tests;
	int test = job->request.test;
	int own = inner_is(plan, test) ? inner_holder(plan, job->suite, test)
				       : plan_position(plan, test);

	VEC_EACH (earlier, &job->request.conditions.after) {
		int listed = plan_position(plan, *earlier);

		if (listed != UNLISTED && listed != own &&
		    (listed = listed_find(there, change, listed)) >= 0)
			VEC_PUSH(tests, listed);
	}
	if (own == UNLISTED)
		return tests->len || job->suite->spec->framework->fed;
	VEC_PUSH(tests, listed_find(there, change, own));
	return *VEC_LAST(tests) >= 0;
}

static const char *why_impossible(struct plan *plan, const struct job *job)
{
	const struct test *test = plan->run->tests.items[job->request.test];
	int tree = job->request.conditions.tree;

	if (plan_tree(plan, tree)->problem)
		return plan_tree(plan, tree)->problem;
	if (suite_listing(job->suite, tree)->problem)
		return suite_listing(job->suite, tree)->problem;
	if (inner_is(plan, test->id) && inner_holder(plan, job->suite, test->id) == UNLISTED)
		return "it ran before the run was resumed, inside a program that is no longer "
		       "known";
	if (test->attempts && test->attempts->signs & SIGN_STARTED_SUITES)
		return "a script that starts suites is run only once";
	if (test->scope != SCOPE_TEST && !plan->repeats && !entry_can_recur(job->suite, test))
		return "this step cannot be rerun by itself";
	return NULL;
}

struct needs jobs_needs(const struct job *job, const struct listed_suite *there,
			const struct intvec *tests)
{
	struct needs needs = {.slots = 1, .gpus = (short)job->suite->spec->config->gpus};

	if (tests->len)
		needs = listed_needs(there, *VEC_LAST(tests));
	VEC_EACH (test, tests)
		if (there->listing.tests.items[*test].reruns_alone)
			needs.slots = INT_MAX;
	/* Another process could miss the files that are moved aside, or make them again. */
	if (job->request.purpose == PURPOSE_CLEAN)
		needs.slots = INT_MAX;
	needs.whole_gpu |= job->exclusive;
	return needs;
}

static enum progress strand(struct plan *plan, struct job job)
{
	struct intvec stranded = {0};
	int listed = plan_position(plan, job.request.test);

	if (job.request.purpose != PURPOSE_FIRST)
		return refuse(plan, job, ENDING_UNUSABLE, "no healthy GPU is left");
	VEC_PUSH(&stranded, job.request.test);
	health_strand(plan, stranded);
	if (listed != UNLISTED)
		suite_settle(job.suite, listed, ENDING_UNFINISHED);
	job_release(&job);
	return JOB_TAKEN;
}

/* Why the listing may lack a test that is there, or NULL. */
static const char *blind_spot_over(const struct listed_suite *there, const struct test *test)
{
	VEC_EACH (spot, &there->listing.blind_spots)
		if (test->file ? string_equals(spot->file, test->file) : !spot->file)
			return spot->reason;
	return NULL;
}

/* `found` is what the listing there says of the test's position. */
static void answer_missing(struct plan *plan, struct job job, const struct listed_suite *there,
			   int test, int found)
{
	const char *blind_spot = blind_spot_over(there, plan->run->tests.items[test]);

	if (blind_spot)
		answer_unrun(plan, job, test, ENDING_UNUSABLE, blind_spot);
	else if (found == MAYBE_LISTED)
		answer_unrun(plan, job, test, ENDING_UNUSABLE,
			     "it has other parameters there, which may be random or name a device");
	else
		answer_unrun(plan, job, test, ENDING_ABSENT, "there is no such test here");
}

/* Answers for the members that are not there, and drops them. False when none is left. */
static bool locate_members(struct plan *plan, struct job *job, const struct listed_suite *there,
			   struct intvec *tests)
{
	struct intvec *members = &job->request.together;

	VEC_EACH (member, members) {
		int found = plan_position(plan, *member);

		if (found == UNLISTED)
			continue;
		found = listed_find(there, job->suite->tests, found);
		if (found < 0) {
			answer_missing(plan, *job, there, *member, found);
			continue;
		}
		job->request.test = members->items[tests->len] = *member;
		VEC_PUSH(tests, found);
	}
	members->len = tests->len;
	return tests->len > 0;
}

static enum progress start_process(struct plan *plan, struct job *waiting)
{
	struct job job = *waiting;
	const struct listed_suite *there =
		suite_listing(job.suite, job.request.conditions.tree)->tests;
	const struct test *test = plan->run->tests.items[job.request.test];
	struct order order = {.goal = inner_is(plan, test->id) ? GOAL_INNER : GOAL_TEST,
			      .name = real_name(test->name)};
	enum placement placement = PLACEMENT_LATER;
	struct intvec gpus = {0};
	struct needs needs;
	bool found;

	if (job.request.together.len) {
		order.goal = GOAL_EACH;
		found = locate_members(plan, waiting, there, &order.tests);
		job = *waiting;
	} else if (!(found = locate_tests(plan, &job, there, &order.tests))) {
		answer_missing(plan, job, there, test->id,
			       order.tests.len ? *VEC_LAST(&order.tests) : UNLISTED);
	}
	if (!found) {
		order_release(&order);
		job_release(&job);
		return JOB_TAKEN;
	}
	needs = jobs_needs(&job, there, &order.tests);
	if (needs.slots != INT_MAX || !plan_running_suite(plan) ||
	    job.request.purpose == PURPOSE_FIRST)
		placement =
			slots_place(plan, job.suite, needs, job.suite->pace.gpu_memory_mib, &gpus);
	if (placement != PLACEMENT_MADE) {
		order_release(&order);
		return placement == PLACEMENT_NEVER ? strand(plan, job) : JOB_WAITS;
	}
	if (order.goal != GOAL_INNER && test->scope == SCOPE_TEST &&
	    request_replays_trunk(&job.request))
		own_order_restore(job.suite, &order.tests, &job.request.together);
	if (test->scope == SCOPE_TEST)
		time_limit_set(plan, &job, there, &order);
	else
		order.goal = GOAL_ENTRY;
	slots_start(plan, job, order, needs, gpus);
	return JOB_TAKEN;
}

static enum progress ask_for(struct plan *plan, const struct job *job, enum order_type type,
			     struct prerequisite *wanted)
{
	struct order order = {type,
			      .conditions = {job->request.conditions.tree,
					     slots_method(plan, job->suite, (struct method){0})}};

	if (wanted->state == ASKED)
		return JOB_WAITS;
	wanted->state = ASKED;
	plan_order_step(plan, order, job->suite);
	return JOB_PREPARING;
}

static enum progress advance(struct plan *plan, struct job *waiting)
{
	struct job job = *waiting;
	const struct planned_suite *running = plan_running_suite(plan);
	struct prerequisite *tree = plan_tree(plan, job.request.conditions.tree);
	struct prerequisite *listing = suite_listing(job.suite, job.request.conditions.tree);

	/* It would hold up every new worker until the others were done. */
	if ((job.exclusive && running && running->queue.pending && plan_workers(plan)) ||
	    slots_free(plan, job.suite) <= 0)
		return JOB_WAITS;
	if (job.request.conditions.tree != TREE_CHANGE && !plan->options.has_build &&
	    !job.suite->spec->framework->fed)
		return refuse(plan, job, ENDING_UNUSABLE,
			      "no history covers it, and there were no live runs (see `--build`)");
	if (tree->state < READY)
		return ask_for(plan, &job, ORDER_BUILD, tree);
	if (tree->state == READY && listing->state < READY)
		return ask_for(plan, &job, ORDER_LIST, listing);
	if (why_impossible(plan, &job))
		return refuse(plan, job, ENDING_UNUSABLE, why_impossible(plan, &job));
	if (!inner_answer_from_whole(plan, &job))
		return start_process(plan, waiting);
	job_release(&job);
	return JOB_TAKEN;
}

bool jobs_advance(struct plan *plan)
{
	for (size_t at = 0; at < plan->jobs.len; at++) {
		enum progress progress = advance(plan, &plan->jobs.items[at]);

		if (progress == JOB_TAKEN)
			memmove(plan->jobs.items + at, plan->jobs.items + at + 1,
				(--plan->jobs.len - at) * sizeof(struct job));
		if (progress != JOB_WAITS)
			return true;
	}
	return false;
}

bool jobs_await_tree(const struct plan *plan)
{
	VEC_EACH (task, &plan->tasks)
		if ((*task)->type != ORDER_RUN &&
		    (*task)->job.request.conditions.tree != TREE_CHANGE)
			return true;
	return false;
}

/* A suite that is serial, or may turn out to be, finishes its first pass before any rerun. */
static bool keeps_reruns_out(const struct plan *plan, const struct planned_suite *suite)
{
	return suite->phase == SUITE_LISTING || suite->phase == SUITE_PRECOMPILING ||
	       (suite->phase == SUITE_RUNNING && !suite->pausing && slots_most(plan, suite) == 1);
}

bool jobs_have_room(const struct plan *plan)
{
	VEC_EACH (job, &plan->jobs)
		if (job->request.purpose != PURPOSE_FIRST &&
		    !(job->request.conditions.tree != TREE_CHANGE && jobs_await_tree(plan)))
			return false;
	VEC_EACH (suite, &plan->suites)
		if (suite_awaits_verdicts(*suite) && slots_free(plan, *suite) > 0)
			return true;
	VEC_EACH (suite, &plan->suites)
		if (keeps_reruns_out(plan, *suite))
			return false;
	VEC_EACH (task, &plan->tasks)
		if (!(*task)->job.suite || (*task)->type == ORDER_CONCLUDE ||
		    slots_free(plan, (*task)->job.suite) <= 0)
			return false;
	return true;
}
