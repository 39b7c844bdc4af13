#include "verdict/baseline.h"

enum {
	MOST_RECORDED = 1 << 24 /* keeps sums in range, whatever a journal claims */
};

struct cause_list {
	const struct cause **items;
	size_t len, cap;
};

struct reading {
	const struct dossier *dossier;
	struct baseline *baseline;
	struct cause_list here, trunk;
	bool diagnosed_alike;
	bool same_operands; /* several failures here all compared the same numbers */
};

static int bounded(int count, int most)
{
	return MAX(0, MIN(count, most));
}

/* Both are known only by where the host noticed them, which is a matter of timing. */
static bool may_be_one_fault(const struct cause *a, const struct cause *b)
{
	return a && b && a->kind == b->kind && a->sticky && b->sticky && a->masked && b->masked &&
	       !a->kernel && !b->kernel && a->marks.len <= b->marks.len;
}

/* A first failure that says too little can still be matched through the diagnosis of both sides. */
static bool excuses(const struct reading *reading, const struct cause *here,
		    const struct cause *there)
{
	/* One number may be measured. If both differ, a loop or a helper has reached another case.
	 */
	if (reading->same_operands && there && cause_operands_differing(here, there) == 2)
		return false;
	if (reading->diagnosed_alike && may_be_one_fault(here, there) &&
	    here->kind == reading->dossier->first->cause->kind)
		return true;
	return cause_excused_by(here, there) ||
	       (reading->diagnosed_alike && here->vague && cause_same_root(here, there) &&
		cause_same_root(here, reading->dossier->first->cause));
}

static bool excuses_any(const struct reading *reading, const struct cause *there)
{
	VEC_EACH (here, &reading->here)
		if (excuses(reading, *here, there))
			return true;
	return false;
}

/* Takes in a failure of the merge base, and says whether it is one of those seen here. */
static bool add_base_failure(struct reading *reading, const struct cause *cause)
{
	VEC_PUSH(&reading->trunk, cause);
	if (excuses_any(reading, cause))
		return true;
	reading->baseline->other = cause;
	return false;
}

static void read_live(struct reading *reading)
{
	const struct dossier *dossier = reading->dossier;
	struct baseline *baseline = reading->baseline;

	baseline->trial = dossier_trial(dossier, SIDE_TRUNK, dossier->setting);
	baseline->live.runs = baseline->trial.tally.runs;
	baseline->passes = baseline->live.runs - baseline->trial.tally.failures;
	EACH_ATTEMPT (attempt, dossier->test) {
		if (attempt->side == SIDE_TRUNK && attempt->ending == ENDING_ABSENT)
			baseline->absent = true;
		if (attempt->side == SIDE_TRUNK && attempt->purpose == PURPOSE_REPLAY &&
		    attempt_stands(attempt)) {
			baseline->replayed = true;
			/* It shows which form the failure takes in the suite, though not how often.
			 */
			if (dossier->setting == SETTING_ALONE && ending_is_failure(attempt->ending))
				VEC_PUSH(&reading->trunk, attempt->cause);
		}
		if (!dossier_holds(dossier, attempt, SIDE_TRUNK, dossier->setting))
			continue;
		baseline->skipped |= attempt->ending == ENDING_SKIPPED;
		if (ending_is_failure(attempt->ending))
			baseline->live.failures += add_base_failure(reading, attempt->cause);
	}
}

static void read_recorded(struct reading *reading, const struct trunk_evidence *evidence)
{
	struct baseline *baseline = reading->baseline;
	int unexplained = bounded(evidence->base_attempts, MOST_RECORDED);

	baseline->skipped |= evidence->recorded == RECORDED_SKIPPED;
	if (evidence->recorded == RECORDED_ABSENT && reading->dossier->test->scope == SCOPE_TEST) {
		baseline->absent = true;
	} else if (evidence->recorded == RECORDED_ABSENT) {
		/* An entry outside any test exists only where it fails. */
		baseline->recorded.runs = 1;
		baseline->passes++;
	}
	if (evidence->recorded != RECORDED_RAN)
		return;
	baseline->recorded.runs = unexplained;
	VEC_EACH (failure, &evidence->failures) {
		int count = bounded(failure->on_base, unexplained);

		unexplained -= count;
		if (count && failure->cause && add_base_failure(reading, failure->cause))
			baseline->recorded.failures += count;
	}
	baseline->passes += unexplained;
}

static struct tally read_ancestors(struct reading *reading, const struct trunk_evidence *evidence)
{
	struct tally tally = {0, bounded(evidence->ancestor_attempts, MOST_RECORDED)};

	VEC_EACH (failure, &evidence->failures)
		if (excuses_any(reading, failure->cause))
			tally.failures +=
				bounded(failure->on_ancestors, tally.runs - tally.failures);

	reading->baseline->flaky_before = tally.failures > 0;
	if (tally_is_steady(dossier_here(reading->dossier)))
		return (struct tally){0};
	VEC_EACH (failure, &evidence->failures) {
		if (failure->on_ancestors <= 0 || !failure->cause)
			continue;
		VEC_PUSH(&reading->trunk, failure->cause);
		/* The same check with a milder error must not pass for "never fails". */
		if (cause_same_root(failure->cause, reading->dossier->first->cause) &&
		    !excuses_any(reading, failure->cause))
			reading->baseline->other = failure->cause;
	}
	return tally;
}

static bool history_applies(const struct reading *reading, const struct trunk_evidence *evidence)
{
	struct tally live = reading->baseline->live;

	/* History does not say after which tests, or with which caches, its runs were made. */
	if (!evidence || (reading->dossier->setting != SETTING_ALONE && live.runs))
		return false;
	/* Trunk may fail steadily today, whatever it did when it was recorded. */
	return live.runs < reading->dossier->enough || !tally_is_steady(live);
}

static bool cannot_be_told_apart(const struct cause *a, const struct cause *b)
{
	return (a->vague && b->vague) || (a->kind == KIND_TIMEOUT && b->kind == KIND_TIMEOUT) ||
	       may_be_one_fault(a, b);
}

static void match(struct reading *reading, const struct cause *here)
{
	struct baseline *baseline = reading->baseline;
	bool indistinct = false;

	VEC_EACH (there, &reading->trunk) {
		if (excuses(reading, here, *there)) {
			baseline->alike = baseline->alike ? baseline->alike : *there;
			return;
		}
		indistinct |= cannot_be_told_apart(here, *there);
	}
	if (!baseline->unmatched || (cause_is_severe(here) && !baseline->unmatched_severe))
		baseline->unmatched = here;
	baseline->unmatched_severe |= cause_is_severe(here);
	baseline->indistinct |= indistinct;
}

static bool diagnosis_shows_one_cause(const struct account *account)
{
	const struct cause *here = account->source->cause;
	const struct attempt *trunk = account_on_trunk(account);

	if (!trunk || !ending_is_failure(trunk->ending))
		return false;
	return cause_excused_by(here, trunk->cause) ||
	       (here->kernel && here->kind == trunk->cause->kind &&
		string_equals(here->kernel, trunk->cause->kernel));
}

void baseline_read(struct baseline *baseline, const struct account *account)
{
	const struct dossier *dossier = account->dossier;
	const struct trunk_evidence *evidence = dossier->test->evidence;
	struct reading reading = {.dossier = dossier,
				  .baseline = baseline,
				  .diagnosed_alike = diagnosis_shows_one_cause(account)};
	struct tally ancestors = {0};

	*baseline = (struct baseline){0};
	EACH_ATTEMPT (attempt, dossier->test)
		if (dossier_must_explain(dossier, attempt))
			VEC_PUSH(&reading.here, attempt->cause);
	reading.same_operands = reading.here.len > 1;
	VEC_EACH (here, &reading.here)
		reading.same_operands &= !cause_operands_differing(*here, dossier->first->cause);
	read_live(&reading);
	if (history_applies(&reading, evidence)) {
		read_recorded(&reading, evidence);
		ancestors = read_ancestors(&reading, evidence);
	}
	baseline->base = tally_sum(baseline->live, baseline->recorded);
	baseline->all = tally_sum(baseline->base, ancestors);
	VEC_EACH (here, &reading.here)
		match(&reading, *here);
	VEC_RELEASE(&reading.here);
	VEC_RELEASE(&reading.trunk);
}
