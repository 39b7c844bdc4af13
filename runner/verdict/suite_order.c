#include "verdict/suite_order.h"

#include "verdict/order_proof.h"

static const struct test *test_of(const struct triage *triage, const struct failure *failure)
{
	return triage->run->tests.items[failure->test];
}

struct intvec suite_order_before(const struct triage *triage, const struct failure *failure)
{
	const struct run *run = triage->run;
	struct intvec tests = {0};
	size_t kept = 0;

	run_predecessors(run, test_first_attempt(test_of(triage, failure)), &tests);
	VEC_EACH (earlier, &tests)
		if (!test_spoils_order(run->tests.items[*earlier]))
			tests.items[kept++] = *earlier;
	tests.len = kept;
	return tests;
}

double suite_order_seconds(const struct triage *triage, const struct failure *failure)
{
	return failure_seconds(triage, failure) +
	       test_replay_cost(triage->run, test_of(triage, failure));
}

bool suite_order_fits(const struct triage *triage, const struct failure *failure)
{
	const struct resources *resources = &triage->resources;

	return resources->budget_may_grow ||
	       (!resources->budget_spent &&
		(resources->seconds_left <= 0 ||
		 suite_order_seconds(triage, failure) <= resources->seconds_left));
}

/* One that follows its group's sample has not been run on trunk yet, so the first stands in. */
static bool may_want_order(const struct triage *triage, const struct failure *failure)
{
	const struct group *group = &triage->groups.items[failure->group];
	const struct trunk_runs *trunk_runs;
	struct assessment assessment;
	bool wants;

	if (!failure_assess(triage, failure, &assessment) &&
	    !failure_assess(triage, &triage->failures.items[group->members.items[0]], &assessment))
		return false;
	trunk_runs = &assessment.trunk_runs;
	wants = !trunk_runs->recorded.runs && !trunk_runs->passes && !trunk_runs->absent &&
		(!trunk_runs->live.runs || trunk_runs->live.failures) &&
		assessment.verdict != VERDICT_UNSTABLE;
	assessment_release(&assessment);
	return wants;
}

static bool may_join(const struct triage *triage, const struct failure *failure,
		     const struct failure *other)
{
	const struct attempt *first = test_first_attempt(test_of(triage, failure)),
			     *theirs = test_first_attempt(test_of(triage, other));
	const struct attempt *replay = test_replay_on_trunk(test_of(triage, other));

	return other->cost.company == failure->cost.company && !theirs->conditions.after.len &&
	       !first->conditions.after.len && theirs->process == first->process &&
	       (!replay || replay->seen == ENDING_UNUSABLE) &&
	       !test_spoils_order(test_of(triage, other)) && suite_order_fits(triage, other);
}

struct intvec suite_order_party(const struct triage *triage, const struct failure *failure)
{
	const struct run *run = triage->run;
	const struct attempt *first = test_first_attempt(test_of(triage, failure));
	const struct failure *failures = triage->failures.items;
	int *joined = xcalloc(run->tests.len, sizeof(*joined)); /* by test: its position + 1 */
	struct intvec party = {0};

	VEC_EACH (other, &triage->failures)
		if (other == failure || may_join(triage, failure, other))
			joined[other->test] = (int)(other - failures) + 1;
	if (first->conditions.after.len)
		VEC_PUSH(&party, joined[failure->test] - 1);
	else
		VEC_EACH (test, &run->first_attempts.items[first->process])
			if (joined[*test])
				VEC_PUSH(&party, joined[*test] - 1);
	free(joined);
	while (party.len && &failures[*VEC_LAST(&party)] != failure &&
	       !may_want_order(triage, &failures[*VEC_LAST(&party)]))
		party.len--;
	return party;
}
