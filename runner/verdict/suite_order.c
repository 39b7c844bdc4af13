#include "verdict/suite_order.h"

/* Tests mostly rely on those of their own file, so the others are run only if that is quick. */
#define WHOLE_ORDER_SECONDS 5.0

static const struct test *test_of(const struct triage *triage, const struct failure *failure)
{
	return triage->run->tests.items[failure->test];
}

static bool takes_whole_order(const struct run *run, const struct test *test)
{
	return test_replay_cost(run, test) <= WHOLE_ORDER_SECONDS;
}

struct intvec suite_order_before(const struct triage *triage, const struct failure *failure)
{
	const struct run *run = triage->run;
	const struct test *test = test_of(triage, failure);
	struct intvec tests = {0};
	size_t kept = 0;

	run_predecessors(run, test_first_attempt(test), &tests);
	if (takes_whole_order(run, test))
		return tests;
	VEC_EACH (earlier, &tests)
		if (string_equals(run->tests.items[*earlier]->file, test->file))
			tests.items[kept++] = *earlier;
	tests.len = kept;
	return tests;
}

double suite_order_seconds(const struct triage *triage, const struct failure *failure)
{
	struct intvec tests = suite_order_before(triage, failure);
	double seconds = failure_seconds(triage, failure);

	VEC_EACH (earlier, &tests) {
		const struct attempt *first =
			test_first_attempt(triage->run->tests.items[*earlier]);

		seconds += first ? first->duration : 0;
	}
	VEC_RELEASE(&tests);
	return seconds;
}

static bool may_join(const struct triage *triage, const struct failure *failure,
		     const struct failure *other)
{
	const struct run *run = triage->run;
	const struct test *test = test_of(triage, failure), *theirs = test_of(triage, other);
	const struct attempt *first = test_first_attempt(test),
			     *their_first = test_first_attempt(theirs);
	double left = triage->resources.seconds_left;

	if (other->cost.company != failure->cost.company || their_first->conditions.after.len ||
	    first->conditions.after.len || their_first->process != first->process ||
	    their_first->ending != ENDING_FAILED || test_was_replayed_on_trunk(theirs) ||
	    (left > 0 &&
	     failure_seconds(triage, other) + their_first->started - first->started > left / 2))
		return false;
	return takes_whole_order(run, test)
		       ? takes_whole_order(run, theirs)
		       : !takes_whole_order(run, theirs) && string_equals(test->file, theirs->file);
}

struct intvec suite_order_party(const struct triage *triage, const struct failure *failure)
{
	const struct run *run = triage->run;
	const struct attempt *first = test_first_attempt(test_of(triage, failure));
	int *joined = xcalloc(run->tests.len, sizeof(*joined)); /* by test: its position + 1 */
	struct intvec party = {0};

	VEC_EACH (other, &triage->failures)
		if (other == failure || may_join(triage, failure, other))
			joined[other->test] = (int)(other - triage->failures.items) + 1;
	if (first->conditions.after.len)
		VEC_PUSH(&party, joined[failure->test] - 1);
	else
		VEC_EACH (test, &run->first_attempts.items[first->process])
			if (joined[*test])
				VEC_PUSH(&party, joined[*test] - 1);
	free(joined);
	return party;
}
