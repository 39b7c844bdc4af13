#include "verdict/order_proof.h"

#include "verdict/inputs.h"

static bool has_wrong_numbers(const struct cause *cause)
{
	const struct failure_mark *root = cause->marks.items;

	return cause->kind == KIND_NUMERIC_MISMATCH ||
	       (cause->marks.len &&
		(root->mismatches > 0 || (root->magnitude > 0 && !root->has_operands)));
}

static bool has_other_order_on_trunk(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->signs & SIGN_OTHER_ORDER)
			return true;
	return false;
}

static bool is_wrong_among_cases(const struct run *run, const struct test *test)
{
	return has_wrong_numbers(test_first_attempt(test)->cause) &&
	       !test_follows_other_tests(run, test) && !has_other_order_on_trunk(test);
}

/* Nothing has set it up, but joining its later cases' run in order spares it a process. */
static bool can_join_later_cases(const struct reruns *reruns)
{
	const struct run *run = reruns->run;
	size_t process = (size_t)reruns->first->process;
	struct trial there = reruns_trial(reruns, TREE_TRUNK, SETTING_ALONE);
	const struct intvec *order;

	if (!there.together || there.tally.runs >= reruns->enough ||
	    reruns->first->conditions.after.len || !process || process >= run->first_attempts.len)
		return false;
	order = &run->first_attempts.items[process];
	return test_first_attempt(run->tests.items[*VEC_LAST(order)])->follows_pass;
}

static bool may_have_been_set_up(const struct reruns *reruns)
{
	const struct run *run = reruns->run;
	const struct test *test = reruns->test;

	if (run->facts.excuses_alone || reruns->opaque || test->scope != SCOPE_TEST ||
	    !tally_is_steady(reruns->trials[SETTING_ALONE].tally))
		return false;
	if (is_wrong_among_cases(run, test))
		return reruns->first->follows_pass || can_join_later_cases(reruns);
	return reruns->first->follows_pass || test_follows_other_tests(run, test) ||
	       has_other_order_on_trunk(test);
}

bool order_is_a_live_run(const struct reruns *reruns)
{
	return reruns->setting == SETTING_ALONE && !reruns->forgiven && !reruns->dropped &&
	       may_have_been_set_up(reruns) && is_wrong_among_cases(reruns->run, reruns->test);
}

const struct attempt *test_replay_on_trunk(const struct test *test)
{
	const struct attempt *last = NULL;

	EACH_ATTEMPT (attempt, test)
		if (attempt_is_replay_on_trunk(attempt))
			last = attempt;
	return last;
}

bool attempt_ends_trunks_process(const struct attempt *attempt)
{
	return ending_is_failure(attempt_evidence(attempt)) &&
	       (attempt->ending != ENDING_FAILED || attempt->cause->sticky);
}

static bool stops_trunk(const struct test *test)
{
	int deaths = 0;

	EACH_ATTEMPT (attempt, test)
		deaths +=
			attempt_is_replay_on_trunk(attempt) && attempt_ends_trunks_process(attempt);
	return deaths >= DEATHS_TO_LEAVE_OUT;
}

bool test_spoils_order(const struct test *test)
{
	/* It would taint the whole process, and has no excuse of its own. */
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_CONFIRM &&
		    !(attempt_shortcuts(attempt) & SHORTCUT_TOGETHER) &&
		    attempt_evidence(attempt) != attempt->ending)
			return true;
	return stops_trunk(test);
}

enum order_proof order_proof_of(const struct reruns *reruns)
{
	int answers = 0, unreached = 0;

	if (!may_have_been_set_up(reruns))
		return ORDER_PROVED;
	EACH_ATTEMPT (attempt, reruns->test) {
		if (!attempt_is_replay_on_trunk(attempt) || attempt->signs & SIGN_BEHIND_DEATH)
			continue;
		if (reruns_counts_failure(reruns, attempt))
			return ORDER_PROVED;
		*(attempt->seen == ENDING_UNUSABLE ? &unreached : &answers) += 1;
	}
	/* One may have been stopped by the budget of a run that is now resumed. */
	return !answers && unreached <= 1 ? ORDER_WANTED : ORDER_UNPROVABLE;
}
