/* Choosing the next order from among its sources. */
#include "schedule/blaming.h"
#include "schedule/first_pass.h"
#include "schedule/flake_checks.h"
#include "schedule/follow_up.h"
#include "schedule/health.h"
#include "schedule/inner_tests.h"
#include "schedule/jobs.h"
#include "schedule/own_status.h"
#include "schedule/phases.h"
#include "schedule/repeats.h"
#include "schedule/scripts.h"
#include "schedule/tracing.h"
#include "schedule/warm_up.h"
#include "verdict/judge.h"

/* So that signals and deadlines are seen between decisions that need no process. */
enum {
	MOST_DECISIONS_AT_ONCE = 256
};

struct plan *plan_new(struct run *run, const struct plan_options *options)
{
	static const struct devices unknown;
	struct plan *plan = xcalloc(1, sizeof(*plan));

	*plan = (struct plan){.run = run,
			      .options = *options,
			      .devices = &unknown,
			      .resumed_tests = run->tests.len};
	for (size_t at = 0; at < run->attempt_count; at++)
		plan->processes = MAX(plan->processes, run_attempt(run, at)->process);
	plan->old_processes = plan->processes;
	if (!options->repeat && !options->list_only)
		plan->triage = triage_new(run);
	return plan;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	while (plan->tasks.len) {
		inner_results_free(plan->tasks.items[0]->inner);
		plan_forget_task(plan, plan->tasks.items[0]);
	}
	VEC_EACH (suite, &plan->suites)
		phases_free_suite(*suite);
	VEC_EACH (tree, &plan->trees)
		free(tree->problem);
	VEC_EACH (order, &plan->outbox)
		order_release(order);
	VEC_EACH (job, &plan->jobs)
		job_release(job);
	health_release(plan);
	repeats_free(plan->repeats);
	triage_free(plan->triage);
	blaming_free(plan->blaming);
	tracing_free(plan->tracing);
	VEC_EACH (trial, &plan->trials)
		attempt_release(trial);
	VEC_RELEASE(&plan->trials);
	VEC_RELEASE(&plan->suites);
	VEC_RELEASE(&plan->trees);
	VEC_RELEASE(&plan->listed_of);
	VEC_RELEASE(&plan->holder_of);
	VEC_RELEASE(&plan->outbox);
	VEC_RELEASE(&plan->tasks);
	VEC_RELEASE(&plan->jobs);
	VEC_RELEASE(&plan->unexamined);
	VEC_RELEASE(&plan->passed_flakes);
	free(plan->error);
	free(plan);
}

static bool queue_next_job(struct plan *plan)
{
	struct job job;

	if (plan->options.list_only || !jobs_have_room(plan) ||
	    !(plan->repeats ? repeats_next(plan, &job) : follow_up_next(plan, &job)))
		return false;
	VEC_PUSH(&plan->jobs, job);
	return true;
}

/* First attempts go before whatever else is waiting. */
static bool fill_a_slot(struct plan *plan)
{
	VEC_EACH (suite, &plan->suites)
		if ((*suite)->phase == SUITE_RUNNING && !(*suite)->pausing &&
		    first_pass_start_worker(plan, *suite))
			return true;
	return warm_up_next(plan) || jobs_advance(plan) || queue_next_job(plan);
}

static bool awaits_news(const struct plan *plan)
{
	return plan->tasks.len || plan->held.len || plan->unexamined.len ||
	       (!plan->devices->known && !plan->options.list_only);
}

/* A server that fails as it ends is one more failure to look into, which may start others. */
static void wind_up(struct plan *plan)
{
	VEC_EACH (suite, &plan->suites)
		if (own_status_check_next(plan, *suite))
			return;
	if (flake_checks_next(plan))
		return;
	if (plan->servers_may_run) {
		plan->servers_may_run = false;
		plan_order_step(plan,
				(struct order){ORDER_END_SERVERS,
					       .reports_entries = plan->triage && !plan->stopping &&
								  !plan->judged,
					       .keeps_preloaders =
						       plan->judged || tracing_may_follow(plan)},
				NULL);
		if (plan->stopping)
			plan_cancel(plan, *VEC_LAST(&plan->tasks));
		return;
	}
	if (!plan->judged) {
		repeats_end(plan);
		follow_up_end(plan);
		plan->figures.verdicts = plan->now;
		/* A run with thousands of trunk's failures is spared one more judging. */
		if (blaming_may_follow(plan) || tracing_may_follow(plan))
			judge_run(plan->run);
	}
	plan->judged = true;
	plan->finished = !blaming_begin(plan) && !tracing_begin(plan);
}

/* False when there is nothing to do until news comes. */
static bool decide(struct plan *plan)
{
	health_review(plan);
	if (blaming_goes_on(plan))
		return blaming_advance(plan);
	if (tracing_goes_on(plan))
		return tracing_advance(plan);
	phases_advance(plan);
	scripts_advance(plan);
	follow_up_review(plan);
	if (plan->outbox.len || (!plan->stopping && !plan->judged && fill_a_slot(plan)) ||
	    scripts_advance_when_idle(plan))
		return true;
	if (awaits_news(plan))
		return false;
	if (!phases_advance_when_idle(plan))
		wind_up(plan);
	return !plan->finished;
}

bool plan_next(struct plan *plan, const struct capacity *capacity, double now, struct order *order)
{
	plan->capacity = *capacity;
	plan->now = MAX(plan->now, now);
	plan->busy = !plan->finished;
	for (int made = 0; plan->busy && !plan->outbox.len && made < MOST_DECISIONS_AT_ONCE; made++)
		plan->busy = decide(plan);
	if (!plan->outbox.len)
		return false;
	*order = plan->outbox.items[0];
	memmove(plan->outbox.items, plan->outbox.items + 1, --plan->outbox.len * sizeof(*order));
	return true;
}

static const char *activity_of(const struct plan *plan)
{
	if (blaming_goes_on(plan))
		return "searching the diff";
	if (tracing_goes_on(plan))
		return "tracing launches";
	VEC_EACH (task, &plan->tasks)
		if (((*task)->type == ORDER_BUILD && !plan_running_suite(plan)) ||
		    (*task)->type == ORDER_PRECOMPILE)
			return (*task)->type == ORDER_BUILD ? "building trunk" : "precompiling";
	if (plan_running_suite(plan) || plan->repeats)
		return "running";
	return plan->budget.running ? "diagnosing" : "collecting";
}

struct plan_status plan_status(const struct plan *plan)
{
	const struct planned_suite *running = plan_running_suite(plan);
	struct plan_status status = {activity_of(plan),
				     plan->done,
				     plan->total,
				     plan->failed,
				     plan_workers(plan),
				     .gathering = running && !running->spec->framework->fed,
				     .stopping = plan->stopping,
				     .finished = plan->finished,
				     .wake_at = plan->busy ? plan->now : health_next_check(plan),
				     .error = plan->error};

	VEC_EACH (each, &plan->tasks) {
		const struct task *task = *each;

		if (task->started > task->ended && !plan_script_waits(plan, task->job.suite) &&
		    plan->now - task->running_since > status.slowest_seconds) {
			status.slowest = task->listed->listing.tests.items[task->running].name;
			status.slowest_seconds = plan->now - task->running_since;
		}
	}
	return status;
}

struct run_end plan_figures(const struct plan *plan)
{
	return plan->figures;
}

unsigned plan_missed_tools(const struct plan *plan)
{
	return plan->triage ? triage_omissions(plan->triage).tools : 0;
}
