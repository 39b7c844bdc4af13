#include "schedule/trials.h"

#include "schedule/follow_up.h"

/* Unless the user chose the budget, a search gets as long as the run has taken, or this. */
#define LEAST_SECONDS 30.0
/* It is over before the deadline would stop the run. */
#define SHARE_OF_DEADLINE 0.9

const struct blame *guilty_hunks(const struct plan *plan, const struct test *test)
{
	const struct blame *blame = run_blame(plan->run, test);

	return blame && blame->hunks.len ? blame : NULL;
}

/* One with guilty hunks gives the surest answer, and after that the one that was rerun most. */
static bool serves_better(const struct plan *plan, const struct test *test,
			  const struct test *other)
{
	if (!guilty_hunks(plan, test) != !guilty_hunks(plan, other))
		return guilty_hunks(plan, test);
	return test->judgement->here.runs > other->judgement->here.runs;
}

struct causes trials_gather_causes(struct plan *plan,
				   bool (*wanted)(struct plan *, const struct test *), size_t most)
{
	struct test **tests = plan->run->tests.items;
	struct causes causes = {0};

	VEC_EACH (test, &plan->run->tests) {
		struct intvec *members = NULL;

		if (!(*test)->judgement || !wanted(plan, *test))
			continue;
		VEC_EACH (cause, &causes)
			if (tests[*cause->items]->judgement->group == (*test)->judgement->group)
				members = cause;
		if (!members && (causes.len == most || !(*test)->judgement->here.runs))
			continue;
		if (!members) {
			VEC_PUSH(&causes, (struct intvec){0});
			members = VEC_LAST(&causes);
		}
		VEC_PUSH(members, (*test)->id);
		if (serves_better(plan, *test, tests[*members->items])) {
			*VEC_LAST(members) = *members->items;
			*members->items = (*test)->id;
		}
	}
	return causes;
}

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
