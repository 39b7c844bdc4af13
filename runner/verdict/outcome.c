/* From the verdicts of all runs to one exit status. */
#include "verdict/judge.h"

#include "base/text.h"
#include "verdict/groups.h"
#include "verdict/losses.h"
#include "verdict/reruns.h"
#include "verdict/shards.h"

enum {
	EXIT_BLOCKED = 1,
	EXIT_NO_TESTS = 2,
	EXIT_UNTRUSTED = 3,
	EXIT_SIGNALLED = 128,
	MOST_DISTRUST = 200, /* sentences taken from notes */
};

/* What decides the exit status beside the counts. */
struct circumstances {
	bool all_advisory;
	bool complete;       /* no run was cut short, and no shard is missing */
	bool native_failure; /* the suite's own runner would have failed */
	bool other_code;     /* than the change was tested */
	size_t entries;      /* failures outside any test */
	bool any_passed;
	bool handpicked;       /* the user chose the tests, perhaps for failing */
	bool empty_shard;      /* there are tests, but other shards have them */
	struct numbering said; /* the sentences that any number of runs may share */
};

static bool passed_natively(const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);

	return first && ((first->ending == ENDING_GPU_FAULT && !ending_is_failure(first->seen)) ||
			 attempt_is_forgiven(first));
}

/* A program whose failure the tests inside it account for has not passed. */
static bool ever_passed(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->conditions.tree == TREE_CHANGE &&
		    attempt->purpose != PURPOSE_DIAGNOSE && attempt_stands(attempt) &&
		    !(attempt->signs & (SIGN_FAILED_INSIDE | SIGN_STARTED_SUITES)) &&
		    (attempt->ending == ENDING_PASSED || attempt_is_forgiven(attempt)))
			return test->scope == SCOPE_TEST;
	return false;
}

static void check_stopped(const struct test *test, struct strvec *distrust)
{
	const struct attempt *first = test_first_attempt(test);

	/* A rerun that passed has got to the end. */
	if (first && first->cause && first->cause->stopped && !ever_passed(test) &&
	    distrust->len < MOST_DISTRUST)
		strvec_pushf(distrust,
			     "%s stopped at a failure, so what comes after it did not run",
			     test->name);
}

static void count_tests(const struct run *run, struct outcome *outcome, struct circumstances *seen)
{
	outcome->tests += run->tests.len;
	VEC_EACH (each, &run->tests) {
		const struct test *test = *each;

		seen->entries += test->scope != SCOPE_TEST;
		outcome->passed += test->status == STATUS_PASSED;
		outcome->skipped += test->status == STATUS_SKIPPED;
		outcome->not_run += test->status == STATUS_NOT_RUN;
		seen->any_passed = seen->any_passed || ever_passed(test);
		if (!test->judgement)
			continue;
		if (!verdict_blocks(test->judgement->verdict))
			check_stopped(test, &outcome->distrust);
		outcome->failed++;
		outcome->by_verdict[test->judgement->verdict]++;
		outcome->blocking += verdict_blocks(test->judgement->verdict);
		seen->native_failure |= !passed_natively(test) &&
					run->suites.items[test->suite].fate != SUITE_STATUS_DROPPED;
	}
}

static void check_lost_gpu(const struct run *run, struct strvec *distrust)
{
	struct {
		size_t tests, skipped;
	} *counts = xcalloc(run->suites.len + 1, sizeof(*counts));

	VEC_EACH (test, &run->tests) {
		counts[(*test)->suite].tests++;
		counts[(*test)->suite].skipped += (*test)->status == STATUS_SKIPPED;
	}
	for (size_t i = 0; i < run->suites.len; i++)
		if (run->suites.items[i].used_gpu_on_trunk && counts[i].tests &&
		    counts[i].skipped == counts[i].tests)
			strvec_pushf(
				distrust,
				"suite %s normally uses a GPU, but none was found and it skipped "
				"every test",
				run->suites.items[i].name);
	free(counts);
}

static bool has_excused_failure(const struct run *run, int suite)
{
	VEC_EACH (test, &run->tests)
		if ((*test)->suite == suite && (*test)->judgement &&
		    !verdict_blocks((*test)->judgement->verdict) && !passed_natively(*test))
			return true;
	return false;
}

/* The first in each suite speaks for the others. */
static void check_dependents(const struct run *run, struct strvec *distrust)
{
	bool *checked = xcalloc(run->suites.len + 1, sizeof(bool));

	VEC_EACH (each, &run->tests) {
		const struct test *test = *each;
		const struct attempt *first = test_first_attempt(test);

		if (!first || !(first->signs & SIGN_LACKS_PREREQUISITE) || checked[test->suite])
			continue;
		checked[test->suite] = true;
		if (has_excused_failure(run, test->suite))
			strvec_pushf(distrust,
				     "%s was skipped for a test that it depends on, so an excused "
				     "failure may hide its own",
				     test->name);
	}
	free(checked);
}

/* Takes over `sentence`. */
static void distrust_once(struct outcome *outcome, struct circumstances *seen, char *sentence)
{
	size_t known = seen->said.keys.len;

	if ((size_t)number_of(&seen->said, sentence) == known)
		strvec_push(&outcome->distrust, seen->said.keys.items[known]);
}

static char *describe_missing_head(const struct revision *revision)
{
	if (string_equals(revision->missing_head, UNKNOWN_HEAD))
		return xstrdup(
			"the change's head is not checked out, since this commit is already on "
			"trunk; check it out, or give --commit if this checkout stands for it");
	return xasprintf(
		"the change's head, %.10s, is not checked out, so these results say nothing "
		"about it; check it out, or give --commit if this checkout stands for it",
		revision->missing_head);
}

static void check_run(const struct run *run, struct outcome *outcome, struct circumstances *seen)
{
	seen->all_advisory &= run->facts.advisory;
	seen->handpicked |= run->facts.handpicked;
	seen->other_code |= run->facts.revision.missing_head != NULL;
	seen->complete &= run->ended && !run->end.signal;
	VEC_EACH (suite, &run->suites)
		seen->empty_shard |= run->facts.shards && suite->listed > 0;
	if (!run->ended)
		distrust_once(outcome, seen, xstrdup("a run was killed before it ended"));
	else if (run->end.signal)
		distrust_once(outcome, seen,
			      xasprintf("a run was interrupted by signal %d", run->end.signal));
	VEC_EACH (note, &run->notes) {
		seen->complete &= !note->passing || note->level != NOTE_DISTRUST;
		if (note->level == NOTE_DISTRUST && outcome->distrust.len < MOST_DISTRUST)
			distrust_once(outcome, seen, xstrdup(note->text));
	}
	if (run->facts.revision.missing_head)
		distrust_once(outcome, seen, describe_missing_head(&run->facts.revision));
	check_dependents(run, &outcome->distrust);
	if (!run->facts.platform.gpu)
		check_lost_gpu(run, &outcome->distrust);
}

/* It had no verdict in time, or one that has changed since. */
static void check_cut_scripts(const struct results *results, struct strvec *distrust)
{
	VEC_EACH (run, &results->runs)
		VEC_EACH (suite, &(*run)->suites)
			if (suite->fate == SUITE_FAILED_ITS_SCRIPT && suite->started_by)
				strvec_pushf(distrust,
					     "%s was told that its suite %s had failed, so its "
					     "later steps may not have run",
					     suite->started_by, suite->name);
}

static void check_counts(struct outcome *outcome, const struct circumstances *seen)
{
	size_t infra = outcome->by_verdict[VERDICT_INFRA];

	if (infra)
		strvec_pushf(&outcome->distrust, "%zu test%s had no healthy GPU to run on", infra,
			     plural(infra));
	if (outcome->not_run)
		strvec_pushf(&outcome->distrust, "%zu test%s did not run", outcome->not_run,
			     plural(outcome->not_run));
	if (outcome->skipped && outcome->skipped + seen->entries == outcome->tests)
		strvec_push(&outcome->distrust, "every test was skipped");
	else if (outcome->failed && !outcome->blocking && !infra && !seen->any_passed &&
		 !seen->handpicked && !seen->all_advisory)
		strvec_push(&outcome->distrust,
			    "no test passed, and failures that trunk shares may "
			    "hide whatever this change breaks");
}

static int exit_status(const struct outcome *outcome, const struct circumstances *seen)
{
	if (seen->other_code)
		return EXIT_UNTRUSTED;
	if (outcome->lost && !seen->all_advisory)
		return EXIT_BLOCKED;
	if (!outcome->tests && !seen->empty_shard)
		return outcome->distrust.len ? EXIT_UNTRUSTED : EXIT_NO_TESTS;
	if (seen->all_advisory ? seen->native_failure : outcome->blocking > 0)
		return EXIT_BLOCKED;
	/* What the native runner would have made of tests that never ran is not known. */
	if (seen->all_advisory)
		return outcome->not_run || !seen->complete ? EXIT_UNTRUSTED : 0;
	return outcome->distrust.len ? EXIT_UNTRUSTED : 0;
}

static void judge_all(struct results *results, struct outcome *outcome, bool whole)
{
	struct circumstances seen = {.all_advisory = true};

	*outcome = (struct outcome){0};
	if (whole)
		shards_check(results, &outcome->distrust);
	seen.complete = !outcome->distrust.len;
	VEC_EACH (run, &results->runs) {
		judge_run(*run);
		count_tests(*run, outcome, &seen);
		check_run(*run, outcome, &seen);
	}
	numbering_release(&seen.said);
	check_counts(outcome, &seen);
	if (!outcome->blocking && !seen.all_advisory)
		check_cut_scripts(results, &outcome->distrust);
	if (seen.other_code)
		outcome->blocking = 0;
	else
		outcome->lost = losses_check(results, &outcome->losses, &outcome->distrust);
	outcome->exit_status = exit_status(outcome, &seen);
	if (outcome->exit_status == EXIT_NO_TESTS)
		strvec_push(&outcome->distrust, "there were no tests");
}

void judge_results(struct results *results, struct outcome *outcome)
{
	judge_all(results, outcome, true);
}

void judge_own_results(struct results *results, struct outcome *outcome)
{
	const struct run *last = results->runs.len ? *VEC_LAST(&results->runs) : NULL;

	judge_all(results, outcome, false);
	if (last && last->ended && last->end.signal)
		outcome->exit_status = EXIT_SIGNALLED + last->end.signal;
}

void outcome_release(struct outcome *outcome)
{
	strvec_release(&outcome->distrust);
	strvec_release(&outcome->losses);
}
