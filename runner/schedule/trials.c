#include "schedule/trials.h"

#include "schedule/follow_up.h"

/* Unless the user chose the budget, a search gets as long as the run has taken, or this. */
#define LEAST_SECONDS 30.0
/* It is over before the deadline would stop the run. */
#define SHARE_OF_DEADLINE 0.9

double trials_deadline(const struct plan *plan)
{
	double seconds = budget_left(plan);

	if (plan->options.budget <= 0)
		seconds = MIN(seconds, MAX(LEAST_SECONDS, plan->now));
	return plan->options.stops_at > 0
		       ? MIN(plan->now + seconds, plan->options.stops_at * SHARE_OF_DEADLINE)
		       : plan->now + seconds;
}

double trial_seconds(const struct plan *plan, const struct test *test)
{
	return test_first_attempt(test)->duration + plan_suite_of(plan, test)->tests->cold_start;
}

struct job trial_job(const struct plan *plan, const struct test *test, int tree)
{
	const struct judgement *judgement = test->judgement;
	struct job job = {plan_suite_of(plan, test),
			  {test->id, judgement->sampled},
			  .exclusive = judgement->cause->kind == KIND_GPU_OOM};

	job.request.conditions = (struct conditions){
		tree,
		{judgement->method.switches & ~plan->run->facts.method.switches},
		judgement->doubted ? START_COLD : START_COLLECTED,
		intvec_copy(&judgement->after)};
	return job;
}

void trials_forget(struct plan *plan)
{
	VEC_EACH (trial, &plan->trials)
		attempt_release(trial);
	plan->trials.len = 0;
}

void trials_abandon(struct plan *plan)
{
	VEC_EACH (task, &plan->tasks)
		plan_cancel(plan, *task);
	VEC_EACH (job, &plan->jobs)
		job_release(job);
	plan->jobs.len = 0;
}
