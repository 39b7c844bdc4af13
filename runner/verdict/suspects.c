#include "verdict/suspects.h"

#include "verdict/inputs.h"

enum suspicion {
	SUSPECT_INERT,
	SUSPECT_UNOPENED,
	SUSPECT_OPENED,
	SUSPECT_IN_FILE, /* of the stack or the kernel */
	SUSPECT_ON_LINE,
};

bool failure_may_have_cure(const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);

	if (!first || !ending_is_failure(first->ending))
		return false;
	EACH_ATTEMPT (attempt, test)
		if (attempt->conditions.tree == TREE_TRUNK && ending_is_failure(attempt->ending) &&
		    !attempt->displaced)
			return false;
	if (test->evidence)
		VEC_EACH (failure, &test->evidence->failures)
			if (failure->on_base)
				return false;
	return true;
}

bool failure_comes_and_goes(const struct test *test)
{
	bool passed = false, failed = false;

	EACH_ATTEMPT (attempt, test)
		if (attempt->conditions.tree == TREE_CHANGE && attempt->purpose != PURPOSE_FIRST) {
			passed |= attempt->ending == ENDING_PASSED;
			failed |= ending_is_failure(attempt->ending);
		}
	return passed && failed;
}

bool failure_can_be_blamed(const struct test *test)
{
	const struct judgement *judgement = test->judgement;

	return judgement && judgement->verdict == VERDICT_NEW && failure_may_have_cure(test) &&
	       judgement->here.failures == judgement->here.runs;
}

static enum suspicion suspicion_at(const struct hunk *hunk, const char *file, int line)
{
	if (!string_equals(hunk->file, file))
		return SUSPECT_INERT;
	return hunk->first_line <= line && line <= hunk->last_line ? SUSPECT_ON_LINE
								   : SUSPECT_IN_FILE;
}

static enum suspicion suspicion_from(const struct hunk *hunk, const struct cause *cause)
{
	enum suspicion most = MAX(suspicion_at(hunk, cause->file, cause->line),
				  suspicion_at(hunk, cause->other_file, cause->other_line));

	VEC_EACH (frame, &cause->frames)
		most = MAX(most, suspicion_at(hunk, frame->own_file ? frame->own_file : frame->file,
					      frame->line));
	return most;
}

/* As in tests/add.cu, add_test.cc and AddTest.cpp, but not latest.c. */
static bool is_named_like_test(const char *path)
{
	for (const char *at = path; (at = strcasestr(at, "test")); at++)
		if (at == path || strchr("/_-.", at[-1]) || *at == 'T')
			return true;
	return false;
}

/* Many native runners do not say where a test is written, or name the file that registers it. */
static bool is_in_file_of(const struct edit *edit, const struct test *test)
{
	const struct hunk *hunk = &edit->hunk;
	const struct cause *cause = test->judgement->cause;

	if (test->file && !string_ends(test->file, "CMakeLists.txt"))
		return string_equals(hunk->file, test->file);
	return is_named_like_test(hunk->file) &&
	       (!cause->file || suspicion_from(hunk, cause) >= SUSPECT_IN_FILE);
}

static bool holds(const struct edit *edit, const char *file, int line)
{
	return string_equals(edit->hunk.file, file) && edit->within.first_line <= line &&
	       line <= edit->within.last_line;
}

/* Whether it is in a kernel or helper: no test, no fixture, and not the check that failed. */
static bool is_in_helper(const struct edit *edit, const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	const char *head = edit->within.head;
	bool checks = cause->kind == KIND_ASSERTION || cause->kind == KIND_NUMERIC_MISMATCH;

	if (!head || string_ends(test->name, basename(edit->hunk.file)) ||
	    holds(edit, test->file, test->line) ||
	    (checks && holds(edit, cause->file, cause->line)))
		return false;
	VEC_EACH (frame, &cause->frames)
		if (checks &&
		    holds(edit, frame->own_file ? frame->own_file : frame->file, frame->line))
			return false;
	return strstr(head, "__global__") ||
	       !(strcasestr(head, "test") || strcasestr(head, "fixture") ||
		 strcasestr(head, "setup") || string_ends(head, " main"));
}

bool edit_is_of_test(const struct edit *edit, const struct test *test)
{
	return is_in_file_of(edit, test) && !is_in_helper(edit, test);
}

/* In a live run that used nothing of the change. */
static bool passes_on_trunk(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->conditions.tree == TREE_TRUNK && !attempt->displaced &&
		    attempt->ending == ENDING_PASSED && attempt->details &&
		    inputs_judge(&attempt->details->inputs, NULL) == STANDING_CLEAN)
			return true;
	return false;
}

/* A pass under any conditions, such as empty caches, shows that more than the code is at work. */
static bool never_passes_here(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->conditions.tree == TREE_CHANGE && attempt->ending == ENDING_PASSED)
			return false;
	return test->judgement->here.runs > 0;
}

/* Trunk is then the change with that hunk reverted. */
int suspects_proved(const struct diff *diff, const struct test *test)
{
	const struct edit *only = NULL;

	VEC_EACH (edit, &diff->edits) {
		if (only && !edit->inert)
			return -1;
		only = edit->inert ? only : edit;
	}
	if (!only || !only->opened || diff->has_strays || edit_is_of_test(only, test) ||
	    !passes_on_trunk(test) || !never_passes_here(test))
		return -1;
	return (int)(only - diff->edits.items);
}

void suspects_list(const struct diff *diff, const struct test *test, struct hunk_search *search,
		   struct intvec *positions)
{
	bool any_code = false;

	search->base_is_trunk = true;
	VEC_EACH (edit, &diff->edits) {
		enum suspicion by_use = edit->inert    ? SUSPECT_INERT
					: edit->opened ? SUSPECT_OPENED
						       : SUSPECT_UNOPENED;

		search->base_is_trunk &= !is_in_file_of(edit, test);
		if (edit_is_of_test(edit, test))
			continue;
		/* A helper may have been edited to expect what another hunk fails to do. */
		if (is_in_file_of(edit, test))
			VEC_PUSH(&search->reserve, (int)positions->len);
		any_code |= !edit->inert;
		VEC_PUSH(positions, (int)(edit - diff->edits.items));
		VEC_PUSH(&search->suspicion,
			 (int)MAX(by_use, suspicion_from(&edit->hunk, test->judgement->cause)));
	}
	search->base_passes = search->base_is_trunk && passes_on_trunk(test);
	if (!any_code)
		positions->len = search->suspicion.len = 0;
}

enum trial_result trial_result_of(const struct test *test, const struct attempt *attempt)
{
	enum ending ending = attempt_ending(attempt);

	if (ending == ENDING_PASSED)
		return TRIAL_PASSED;
	if (ending_is_failure(ending))
		EACH_ATTEMPT (here, test)
			if (judgement_counts(test->judgement, here) &&
			    cause_same_site(here->cause, attempt->cause))
				return TRIAL_FAILED;
	return TRIAL_UNRESOLVED;
}
