#include "schedule/tracing.h"

#include "schedule/blaming.h"
#include "schedule/jobs.h"
#include "schedule/trials.h"
#include "schedule/warm_up.h"
#include "verdict/diagnosis.h"
#include "verdict/suspects.h"

enum {
	MOST_CAUSES = 5,
	/* One failing run and two passing ones, which show what varies anyway. */
	TRACES = 3,
	MOST_RUNS_OF_ONE_TREE = 12,
	/* A comparison mostly takes a moment, and is worth it once the runs are made. */
	SECONDS_OF_GRACE = 10,
};

/*
 * The first round leaves the program as it is. Where a pool of memory may have blurred the result,
 * a second has the pools off. That is not tried first: it needs a cold start, and breaks graphs.
 */
struct round {
	unsigned switches;
	int failing, passing[2]; /* processes; 0 until there is one */
	int runs;
	bool useless; /* a run did not end as it should, or never used the GPU */
	bool compared;
};

struct tracing {
	struct intvec tests; /* one for each cause */
	size_t finished;
	double until;
	struct round round;
	int tree; /* of the passing runs */
	struct trace_result latest;
	struct divergence found;
};

void tracing_free(struct tracing *tracing)
{
	if (!tracing)
		return;
	VEC_RELEASE(&tracing->tests);
	shape_release(&trace_result_shape, &tracing->latest);
	shape_release(&divergence_shape, &tracing->found);
	free(tracing);
}

/* As it was first seen, since a sanitizer may have found a race behind it. */
static bool is_wrong_result(const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);

	return first && first->cause && cause_is_wrong_result(first->cause);
}

bool tracing_may_follow(const struct plan *plan)
{
	if (!plan->triage || !plan->failed || plan->stopping || plan->run->facts.no_reruns ||
	    plan->run->facts.method.tool || !plan->devices->gpus.len ||
	    !(plan->capacity.tools & 1U << TOOL_TRACE))
		return false;
	VEC_EACH (test, &plan->run->tests)
		if (is_wrong_result(*test) &&
		    (failure_may_have_cure(*test) || failure_comes_and_goes(*test)))
			return true;
	return false;
}

static bool is_intermittent(const struct test *test)
{
	const struct tally *here = &test->judgement->here;

	return here->failures > 0 && here->failures < here->runs;
}

static bool has_divergence(const struct run *run, int group)
{
	VEC_EACH (divergence, &run->divergences) {
		const struct test *test = run->tests.items[divergence->test];

		if (test->judgement && test->judgement->group == group)
			return true;
	}
	return false;
}

static bool can_be_traced(struct plan *plan, const struct test *test)
{
	const struct planned_suite *suite = plan_suite_of(plan, test);

	if (!suite || !suite->tests || test->scope != SCOPE_TEST || !is_wrong_result(test) ||
	    test->judgement->verdict == VERDICT_INFRA ||
	    has_divergence(plan->run, test->judgement->group))
		return false;
	return is_intermittent(test) ||
	       (failure_can_be_blamed(test) && plan->options.blames &&
		(guilty_hunks(plan, test) || plan_tree(plan, TREE_TRUNK)->state == READY));
}

bool tracing_begin(struct plan *plan)
{
	struct causes causes;

	if (plan->tracing || !tracing_may_follow(plan))
		return false;
	plan->tracing = xcalloc(1, sizeof(*plan->tracing));
	plan->tracing->until = trials_deadline(plan);
	trials_forget(plan);
	causes = trials_gather_causes(plan, can_be_traced, MOST_CAUSES);
	VEC_EACH (members, &causes) {
		VEC_PUSH(&plan->tracing->tests, *members->items);
		VEC_RELEASE(members);
	}
	VEC_RELEASE(&causes);
	return tracing_goes_on(plan);
}

bool tracing_goes_on(const struct plan *plan)
{
	return plan->tracing && plan->tracing->finished < plan->tracing->tests.len;
}

static const struct test *test_in_turn(const struct plan *plan)
{
	return plan->run->tests.items[plan->tracing->tests.items[plan->tracing->finished]];
}

static void take_run(struct plan *plan, const struct attempt *attempt)
{
	struct round *round = &plan->tracing->round;
	enum trial_result result = trial_result_of(test_in_turn(plan), attempt);
	bool either = plan->tracing->tree == TREE_CHANGE;
	bool here = attempt->conditions.tree == TREE_CHANGE;

	if (!attempt->details || !attempt->details->traced || result == TRIAL_UNRESOLVED ||
	    (!either && here != (result == TRIAL_FAILED)))
		round->useless = true;
	else if (result == TRIAL_FAILED)
		round->failing = attempt->process;
	else
		round->passing[round->passing[0] != 0] = attempt->process;
}

void tracing_take_result(struct plan *plan, struct trace_result *result)
{
	shape_release(&trace_result_shape, &plan->tracing->latest);
	plan->tracing->latest = *result;
	*result = (struct trace_result){0};
}

static bool has_time(const struct plan *plan)
{
	const struct test *test = test_in_turn(plan);

	return !plan->stopping && plan->now + trial_seconds(plan, test) < plan->tracing->until;
}

static void start_runs(struct plan *plan)
{
	struct tracing *tracing = plan->tracing;
	const struct test *test = test_in_turn(plan);
	const struct blame *blame = guilty_hunks(plan, test);

	tracing->tree = is_intermittent(test) ? TREE_CHANGE
			: blame               ? blaming_tree_without(plan, blame)
					      : TREE_TRUNK;
	tracing->round.useless = tracing->tree < 0;
	for (int at = 0; !tracing->round.useless && at < TRACES; at++) {
		struct job job = trial_job(plan, test, at ? tracing->tree : TREE_CHANGE);

		job.request.purpose = PURPOSE_DIAGNOSE;
		job.request.conditions.method.switches |= tracing->round.switches;
		job.request.conditions.method.tool = TOOL_TRACE;
		/* A cold sample draws its own random numbers. */
		job.request.conditions.start = START_COLLECTED;
		warm_up_for(plan, &job);
		VEC_PUSH(&plan->jobs, job);
		tracing->round.runs++;
	}
}

static void order_comparison(struct plan *plan)
{
	struct tracing *tracing = plan->tracing;
	const struct test *test = test_in_turn(plan);
	const struct blame *blame = guilty_hunks(plan, test);
	struct order order = {ORDER_COMPARE_TRACES, .conditions.tree = tracing->tree,
			      .guilty = blame ? &blame->hunks : NULL};

	VEC_PUSH(&order.traces, tracing->round.failing);
	VEC_PUSH(&order.traces, tracing->round.passing[0]);
	VEC_PUSH(&order.traces, tracing->round.passing[1]);
	tracing->round.compared = true;
	plan_order_step(plan, order, plan_suite_of(plan, test));
}

/* True if a round without pools could do better. */
static bool weigh_result(struct tracing *tracing)
{
	struct trace_result *result = &tracing->latest;
	bool pooled = !(tracing->round.switches & SWITCH_NO_POOL);
	bool again = pooled && result->differs && !result->settled && tracing->tree != TREE_CHANGE;

	if (result->divergence.kind && (result->solid || !pooled)) {
		shape_release(&divergence_shape, &tracing->found);
		tracing->found = result->divergence;
		result->divergence = (struct divergence){0};
	}
	shape_release(&trace_result_shape, result);
	return again;
}

static void finish_cause(struct plan *plan)
{
	struct tracing *tracing = plan->tracing;

	tracing->found.test = test_in_turn(plan)->id;
	if (tracing->found.kind)
		VEC_PUSH(&plan->run->divergences, tracing->found);
	tracing->found = (struct divergence){0};
	tracing->round = (struct round){0};
	tracing->finished++;
}

bool tracing_advance(struct plan *plan)
{
	struct tracing *tracing = plan->tracing;
	struct round *round = &tracing->round;

	VEC_EACH (trial, &plan->trials)
		take_run(plan, trial);
	trials_forget(plan);
	if (plan->stopping || (round->useless && !round->compared) ||
	    plan->now >= tracing->until + (round->compared ? SECONDS_OF_GRACE : 0))
		trials_abandon(plan);
	if (plan->outbox.len || jobs_advance(plan))
		return true;
	if (plan->tasks.len || plan->held.len || plan->jobs.len)
		return false;
	if (round->compared && weigh_result(tracing))
		*round = (struct round){SWITCH_NO_POOL};
	else if (!round->compared && round->failing && round->passing[1] && !plan->stopping)
		order_comparison(plan);
	else if (!round->compared && !round->useless && has_time(plan) &&
		 round->runs <
			 (is_intermittent(test_in_turn(plan)) ? MOST_RUNS_OF_ONE_TREE : TRACES))
		start_runs(plan);
	else
		finish_cause(plan);
	return true;
}
