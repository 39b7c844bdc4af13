#include "verdict/shortcuts.h"

#include "verdict/inputs.h"
#include "verdict/reruns.h"

enum {
	MOST_TOGETHER = 2 * FIRST_LOOK /* a longer sample is about flakiness */
};

static bool is_rerun(const struct attempt *attempt, int tree)
{
	return attempt->purpose == PURPOSE_CONFIRM && attempt->conditions.tree == tree &&
	       attempt_stands(attempt) && attempt->ending != ENDING_ABSENT;
}

static bool has_result(const struct attempt *attempt)
{
	return attempt->ending == ENDING_PASSED || ending_is_failure(attempt_evidence(attempt));
}

static bool end_alike(const struct attempt *a, const struct attempt *b)
{
	return attempt_evidence(a) == attempt_evidence(b) &&
	       (a->ending == ENDING_PASSED || cause_same_site(a->cause, b->cause));
}

static bool is_cold_result(const struct attempt *attempt, const struct attempt *first, int tree)
{
	return (is_rerun(attempt, tree) || (attempt == first && tree == TREE_CHANGE)) &&
	       attempt->conditions.start == START_COLD && has_result(attempt);
}

/* Both kinds of start have been tried, and they have never agreed. */
static bool preloading_matters(const struct test *test, const struct attempt *first, int tree)
{
	bool compared = false;

	EACH_ATTEMPT (warm, test) {
		if (!is_rerun(warm, tree) || warm->conditions.start != START_IMPORTED)
			continue;
		EACH_ATTEMPT (cold, test) {
			if (!is_cold_result(cold, first, tree))
				continue;
			if (end_alike(warm, cold))
				return false;
			compared = true;
		}
	}
	return compared;
}

/* Here it has always failed as at first, and trunk has always done so too, or always passed. */
static bool is_plain(const struct test *test, const struct attempt *first)
{
	const struct attempt *on_trunk = NULL;

	EACH_ATTEMPT (attempt, test) {
		if (is_rerun(attempt, TREE_CHANGE) &&
		    (!end_alike(attempt, first) || attempt_is_forgiven(attempt)))
			return false;
		if (!is_rerun(attempt, TREE_TRUNK))
			continue;
		on_trunk = on_trunk ? on_trunk : attempt;
		if (!end_alike(attempt, on_trunk) ||
		    (attempt->ending != ENDING_PASSED && !end_alike(attempt, first)))
			return false;
	}
	return true;
}

static bool lacks_sequence_here(const struct test *test, const struct attempt *there)
{
	if (there->conditions.tree == TREE_CHANGE || there->ending == ENDING_PASSED ||
	    !(attempt_shortcuts(there) & SHORTCUT_TOGETHER))
		return false;
	EACH_ATTEMPT (here, test)
		if (is_rerun(here, TREE_CHANGE) && here->details &&
		    here->details->sequence == there->details->sequence)
			return false;
	return true;
}

void shortcuts_read(struct shortcuts *shortcuts, const struct run *run, const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);
	bool together = test->scope == SCOPE_TEST && first->ending == ENDING_FAILED &&
			!first->cause->sticky && !attempt_is_forgiven(first) &&
			!run->facts.no_reruns && is_plain(test, first);

	*shortcuts = (struct shortcuts){0};
	for (int tree = TREE_CHANGE; tree <= TREE_TRUNK; tree++) {
		EACH_ATTEMPT (attempt, test)
			shortcuts->reruns[tree] += is_rerun(attempt, tree);
		together &= shortcuts->reruns[tree] <= MOST_TOGETHER;
	}
	for (int tree = TREE_CHANGE; tree <= TREE_TRUNK; tree++)
		shortcuts->doubted[tree] =
			(together ? 0 : SHORTCUT_TOGETHER) |
			(preloading_matters(test, first, tree) ? SHORTCUT_PRELOADED : 0);
	EACH_ATTEMPT (attempt, test)
		if (is_rerun(attempt, TREE_CHANGE) || is_rerun(attempt, TREE_TRUNK))
			shortcuts->awaits_sequence = together && lacks_sequence_here(test, attempt);
}

bool shortcuts_admit(const struct shortcuts *shortcuts, const struct test *test,
		     const struct attempt *attempt)
{
	return !(attempt_shortcuts(attempt) & shortcuts->doubted[attempt->conditions.tree]) &&
	       !lacks_sequence_here(test, attempt);
}
