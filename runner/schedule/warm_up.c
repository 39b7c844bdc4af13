#include "schedule/warm_up.h"

#include "schedule/follow_up.h"
#include "schedule/slots.h"

enum {
	SPARE_CPUS = 4 /* a server and a preloader for trunk, and one each for two kinds of rerun */
};
/* A quicker start is not worth a second process of the suite beside its tests. */
#define SLOW_START_SECONDS 1.0

static struct order order_for(const struct plan *plan, const struct planned_suite *suite,
			      enum order_type type, int tree, unsigned switches)
{
	return (struct order){
		type, .suite = suite->spec,
		.conditions = {tree, slots_method(plan, suite, (struct method){switches})},
		.aside = true};
}

static bool prepare(struct plan *plan, struct planned_suite *suite, enum order_type type,
		    struct prerequisite *wanted)
{
	struct order order = order_for(plan, suite, type, TREE_TRUNK, 0);

	if (wanted->state != NOT_ASKED)
		return false;
	wanted->state = ASKED;
	/* An excuse needs trunk's run in order, which starts cold if the first pass did. */
	order.wants_spare = type == ORDER_LIST && !suite->tests->forkable && !suite->tests->serves;
	plan_order_step(plan, order, suite);
	return true;
}

static bool starts_slowly(const struct planned_suite *suite)
{
	return suite->spec->framework->fed && !suite->spec->driver && !suite->tests->launched &&
	       !suite->tests->exclusive && suite->tests->cold_start >= SLOW_START_SECONDS;
}

void warm_up_for(struct plan *plan, const struct job *job)
{
	const struct conditions *conditions = &job->request.conditions;
	struct order order = order_for(plan, job->suite, ORDER_WARM_UP, conditions->tree, 0);

	order.conditions.method = slots_method(plan, job->suite, conditions->method);
	order.wants_spare = true;
	if (starts_slowly(job->suite) && !job->suite->tests->serves &&
	    plan->capacity.cpus >= SPARE_CPUS &&
	    suite_listing(job->suite, conditions->tree)->state == READY)
		VEC_PUSH(&plan->outbox, order);
}

static bool warm_up_suite(struct plan *plan, struct planned_suite *suite)
{
	const struct suite_spec *spec = suite->spec;
	bool slow = starts_slowly(suite);

	if (slow && !suite->warmed_up && !plan->run->facts.no_reruns &&
	    plan->run->facts.method.tool == TOOL_NONE) {
		suite->warmed_up = true;
		VEC_PUSH(&plan->outbox, order_for(plan, suite, ORDER_WARM_UP, TREE_CHANGE, 0));
		VEC_PUSH(&plan->outbox,
			 order_for(plan, suite, ORDER_WARM_UP, TREE_CHANGE, SWITCHES_DIAGNOSTIC));
		return true;
	}
	if (!suite->needs_trunk || !(plan->options.has_build || spec->framework->fed))
		return false;
	return prepare(plan, suite, ORDER_BUILD, plan_tree(plan, TREE_TRUNK)) ||
	       (slow && plan_tree(plan, TREE_TRUNK)->state == READY &&
		prepare(plan, suite, ORDER_LIST, suite_listing(suite, TREE_TRUNK)));
}

bool warm_up_next(struct plan *plan)
{
	VEC_EACH (each, &plan->suites) {
		struct planned_suite *suite = *each;

		if (suite->is_followed_up && suite->tests && !budget_is_spent(plan) &&
		    plan->capacity.cpus >= MAX(plan_workers(plan), suite->jobs) + SPARE_CPUS &&
		    warm_up_suite(plan, suite))
			return true;
	}
	return false;
}
