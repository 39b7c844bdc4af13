#include "verdict/trunk_runs.h"

#include "verdict/inputs.h"
#include "verdict/order_proof.h"

#include <math.h>

enum {
	MOST_RECORDED = 1 << 24 /* keeps sums in range, whatever a journal claims */
};

struct cause_list {
	const struct cause **items;
	size_t len, cap;
};

struct reading {
	const struct reruns *reruns;
	struct trunk_runs *trunk_runs;
	struct cause_list here, trunk;
	struct samples *samples;
	bool intermittent;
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
	if (reading->trunk_runs->wandering == WANDERING_SHOWN && cause_may_wander(here) &&
	    cause_may_wander(there))
		return true;
	if (reading->diagnosed_alike && may_be_one_fault(here, there) &&
	    here->kind == reading->reruns->first->cause->kind)
		return true;
	/* A rare failure gives too few samples to show its noise, and its rate is compared anyway.
	 */
	return samples_compare(reading->samples, here, there, NULL) >=
		       (reading->intermittent ? LIKENESS_UNSURE : LIKENESS_SAME) ||
	       (reading->diagnosed_alike && here->vague && cause_same_root(here, there) &&
		cause_same_root(here, reading->reruns->first->cause));
}

static bool excuses_any(const struct reading *reading, const struct cause *there)
{
	VEC_EACH (here, &reading->here)
		if (excuses(reading, *here, there))
			return true;
	return false;
}

static bool has_headline(const struct cause *cause, const struct failure_mark *wanted)
{
	const char *text = wanted->texts.len ? wanted->texts.items[0] : "";
	size_t len = strcspn(text, "\n");

	VEC_EACH (mark, &cause->marks)
		if (len ? mark->texts.len && strcspn(mark->texts.items[0], "\n") == len &&
				    strncmp(mark->texts.items[0], text, len) == 0
			: string_equals(mark->signature, wanted->signature))
			return true;
	return false;
}

/* Such a run must not make trunk seem to fail this way less often. */
static bool garbles_any(const struct reading *reading, const struct cause *there)
{
	VEC_EACH (here, &reading->here)
		if (there->garbled && (*here)->marks.len &&
		    has_headline(there, (*here)->marks.items))
			return true;
	return false;
}

/* Takes in a failure of the merge base, and says whether it is one of those seen here. */
static bool add_base_failure(struct reading *reading, const struct cause *cause)
{
	VEC_PUSH(&reading->trunk, cause);
	if (excuses_any(reading, cause) || garbles_any(reading, cause))
		return true;
	reading->trunk_runs->other = cause;
	return false;
}

static void read_live(struct reading *reading)
{
	const struct reruns *reruns = reading->reruns;
	struct trunk_runs *trunk_runs = reading->trunk_runs;
	bool in_order = false;

	trunk_runs->trial = reruns_trial(reruns, TREE_TRUNK, reruns->setting);
	trunk_runs->live.runs = trunk_runs->trial.tally.runs;
	trunk_runs->passes = trunk_runs->live.runs - trunk_runs->trial.tally.failures;
	EACH_ATTEMPT (attempt, reruns->test) {
		enum ending ending = attempt_evidence(attempt);

		if (attempt->conditions.tree == TREE_TRUNK && ending == ENDING_ABSENT)
			trunk_runs->absent = true;
		if (attempt->conditions.tree == TREE_TRUNK && attempt->purpose == PURPOSE_REPLAY &&
		    attempt_stands(attempt)) {
			trunk_runs->replayed = true;
			/* It shows which form the failure takes in the suite, though not how often.
			 */
			if (reruns->setting == SETTING_ALONE &&
			    reruns_counts_failure(reruns, attempt))
				VEC_PUSH(&reading->trunk, attempt->cause);
			in_order |= reruns_counts_failure(reruns, attempt) &&
				    excuses_any(reading, attempt->cause);
		}
		if (!reruns_holds(reruns, attempt, TREE_TRUNK, reruns->setting))
			continue;
		trunk_runs->skipped |= ending == ENDING_SKIPPED &&
				       !(reruns->skips_alone && reruns->setting == SETTING_ALONE);
		if (reruns_counts_failure(reruns, attempt))
			trunk_runs->live.failures += add_base_failure(reading, attempt->cause);
	}
	if (in_order && tally_is_steady(trunk_runs->live) && trunk_runs->live.runs &&
	    trunk_runs->live.runs < reruns->enough && order_is_a_live_run(reruns))
		trunk_runs->live = tally_sum(trunk_runs->live, (struct tally){1, 1});
}

/* A test that trips over what it left itself fails like that, whatever the change does. */
static bool passes_only_at_first(const struct reruns *reruns)
{
	double first_end = INFINITY, last_pass = -1;
	int later = 0;
	bool inherits = false;

	EACH_ATTEMPT (attempt, reruns->test) {
		if (attempt->conditions.tree != TREE_TRUNK ||
		    !(attempt->ending == ENDING_PASSED || ending_is_failure(attempt->ending)))
			continue;
		first_end = MIN(first_end, attempt->started + attempt->duration);
		if (attempt->ending == ENDING_PASSED)
			last_pass = MAX(last_pass, attempt->started);
		later = attempt->ending == ENDING_PASSED ? 0 : later + 1;
		inherits |= attempt->details && attempt->details->inputs.inherits;
	}
	return last_pass < 0 ? inherits : last_pass <= first_end && later >= FIRST_LOOK;
}

static bool is_forgiven_only_there(const struct reading *reading, const struct cause *cause)
{
	return cause && cause->marks.len && cause->marks.items->forgiven &&
	       !reading->reruns->forgiven;
}

static void read_recorded(struct reading *reading, const struct trunk_evidence *evidence)
{
	struct trunk_runs *trunk_runs = reading->trunk_runs;
	int unexplained = bounded(evidence->base_attempts, MOST_RECORDED);

	trunk_runs->skipped |= evidence->recorded == RECORDED_SKIPPED;
	if (evidence->recorded == RECORDED_ABSENT && reading->reruns->test->scope == SCOPE_TEST) {
		trunk_runs->absent = true;
	} else if (evidence->recorded == RECORDED_ABSENT) {
		/* An entry outside any test exists only where it fails. */
		trunk_runs->recorded.runs = 1;
		trunk_runs->passes++;
	}
	if (evidence->recorded != RECORDED_RAN)
		return;
	trunk_runs->recorded.runs = unexplained;
	VEC_EACH (failure, &evidence->failures) {
		int count = bounded(failure->on_base, unexplained);

		if (is_forgiven_only_there(reading, failure->cause))
			continue;
		unexplained -= count;
		if (count && failure->cause && add_base_failure(reading, failure->cause))
			trunk_runs->recorded.failures += count;
	}
	trunk_runs->passes += unexplained;
}

/* The recorded commits before the merge base that have passed since the test last failed. */
static int quiet_ancestors(const struct trunk_evidence *evidence)
{
	struct span letters = span_of(evidence->timeline);
	int count = 0;

	letters.len -= letters.len && evidence->recorded == RECORDED_RAN;
	for (; letters.len && strchr("ps", letters.data[letters.len - 1]); letters.len--)
		count += letters.data[letters.len - 1] == 'p';
	return bounded(count, evidence->ancestor_attempts);
}

/* Whether trunk has failed so much less often since then that the flake must have been mended. */
static bool is_mended(const struct trunk_runs *trunk_runs, struct tally ancestors, int quiet,
		      int alone)
{
	struct tally before = {ancestors.failures, MAX(ancestors.runs - quiet, ancestors.failures)};
	struct tally since = tally_sum(trunk_runs->live, trunk_runs->recorded);

	since.runs += quiet + alone;
	return before.failures && rate_is_higher(before, since);
}

static struct tally read_ancestors(struct reading *reading, const struct trunk_evidence *evidence)
{
	struct tally tally = {0, bounded(evidence->ancestor_attempts, MOST_RECORDED)};
	struct tally *any = &reading->trunk_runs->ancestors;
	/* They say nothing of a flake that needs earlier tests or cold caches. */
	int alone = reading->reruns->setting == SETTING_ALONE
			    ? bounded(evidence->passes_alone, MOST_RECORDED)
			    : 0;

	VEC_EACH (failure, &evidence->failures)
		if (!is_forgiven_only_there(reading, failure->cause) &&
		    excuses_any(reading, failure->cause))
			tally.failures +=
				bounded(failure->on_ancestors, tally.runs - tally.failures);

	reading->trunk_runs->flaky_before = tally.failures > 0;
	if (!reading->intermittent)
		return (struct tally){0};
	if (is_mended(reading->trunk_runs, tally, quiet_ancestors(evidence), alone)) {
		reading->trunk_runs->mended = true;
		return *any = (struct tally){0, quiet_ancestors(evidence) + alone};
	}
	reading->trunk_runs->may_be_mended = tally.failures && evidence->timeline;
	any->runs = tally.runs;
	VEC_EACH (failure, &evidence->failures) {
		if (failure->on_ancestors <= 0 || !failure->cause ||
		    is_forgiven_only_there(reading, failure->cause))
			continue;
		any->failures += bounded(failure->on_ancestors, any->runs - any->failures);
		VEC_PUSH(&reading->trunk, failure->cause);
		/* The same check with a milder error must not pass for "never fails". */
		if (cause_same_site(failure->cause, reading->reruns->first->cause) &&
		    !excuses_any(reading, failure->cause))
			reading->trunk_runs->other = failure->cause;
	}
	return tally;
}

static bool history_applies(const struct reading *reading, const struct trunk_evidence *evidence)
{
	struct tally live = reading->trunk_runs->live;

	/* History does not say after which tests, or with which caches, its runs were made. */
	if (!evidence || (reading->reruns->setting != SETTING_ALONE && live.runs))
		return false;
	/* Trunk may fail steadily today, whatever it did when it was recorded. */
	return live.runs < reading->reruns->enough || !live.failures || reading->trunk_runs->passes;
}

/* Of tracebacks that ran into each other, only the errors' first lines can be trusted. */
static bool says_no_more(const struct cause *cause, const struct cause *than)
{
	VEC_EACH (mark, &cause->marks)
		if (!has_headline(than, mark))
			return false;
	return true;
}

static bool has_clean_form(const struct reruns *reruns, const struct cause *cause)
{
	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_must_explain(reruns, attempt) && !attempt->cause->garbled &&
		    says_no_more(cause, attempt->cause))
			return true;
	return false;
}

static bool cannot_be_told_apart(const struct cause *a, const struct cause *b)
{
	return (a->vague && b->vague) || (a->kind == KIND_TIMEOUT && b->kind == KIND_TIMEOUT) ||
	       may_be_one_fault(a, b);
}

static void match(struct reading *reading, const struct cause *here)
{
	struct trunk_runs *trunk_runs = reading->trunk_runs;
	enum likeness best = LIKENESS_DIFFERENT;
	bool indistinct = false, grave;

	VEC_EACH (there, &reading->trunk) {
		if (!excuses(reading, here, *there))
			continue;
		trunk_runs->alike = trunk_runs->alike ? trunk_runs->alike : *there;
		return;
	}
	VEC_EACH (there, &reading->trunk) {
		enum likeness likeness = samples_compare(reading->samples, here, *there, NULL);

		if (here->garbled || ((*there)->garbled && says_no_more(here, *there)))
			best = MAX(best, LIKENESS_UNSURE);
		indistinct |= cannot_be_told_apart(here, *there);
		if (likeness != LIKENESS_SAME)
			best = MAX(best, likeness);
	}
	grave = cause_is_severe(here) || cause_is_gross(here);
	if (!trunk_runs->unmatched || (grave && !trunk_runs->unmatched_grave))
		trunk_runs->unmatched = here;
	trunk_runs->unmatched_grave |= grave;
	trunk_runs->indistinct |= indistinct;
	trunk_runs->unproved |= best > LIKENESS_DIFFERENT;
	trunk_runs->differs |= best == LIKENESS_DIFFERENT;
}

/* A rerun alone may draw other data than those in order, and then so does trunk's. */
static bool is_trunks_when_alone(const struct reading *reading, const struct cause *here)
{
	const struct reruns *reruns = reading->reruns;
	bool was_alone = false, is_trunks = false;

	if (reruns->setting == SETTING_ALONE || here == reruns->first->cause)
		return false;
	EACH_ATTEMPT (attempt, reruns->test)
		was_alone |= attempt->cause == here &&
			     reruns_holds(reruns, attempt, TREE_CHANGE, SETTING_ALONE);
	EACH_ATTEMPT (attempt, reruns->test)
		is_trunks |= was_alone &&
			     reruns_holds(reruns, attempt, TREE_TRUNK, SETTING_ALONE) &&
			     reruns_counts_failure(reruns, attempt) &&
			     cause_excused_by(here, attempt->cause);
	return is_trunks;
}

static bool diagnosis_shows_one_cause(const struct diagnosis *diagnosis)
{
	const struct cause *here = diagnosis->source->cause;
	const struct attempt *trunk = diagnosis_on_trunk(diagnosis);

	if (!trunk || !ending_is_failure(attempt_evidence(trunk)))
		return false;
	return cause_excused_by(here, trunk->cause) ||
	       (here->kernel && here->kind == trunk->cause->kind &&
		string_equals(here->kernel, trunk->cause->kernel));
}

/* Recorded runs are often alike, and an ancestor's stand for many that were only similar. */
static void gather_samples(struct reading *reading, const struct trunk_evidence *evidence)
{
	const struct reruns *reruns = reading->reruns;
	int live = 0;

	reading->samples = samples_new();
	VEC_EACH (here, &reading->here)
		samples_add(reading->samples, TREE_CHANGE, *here, 1);
	EACH_ATTEMPT (attempt, reruns->test) {
		if (!reruns_holds(reruns, attempt, TREE_TRUNK, reruns->setting) ||
		    !reruns_counts_failure(reruns, attempt))
			continue;
		samples_add(reading->samples, TREE_TRUNK, attempt->cause, 1);
		live++;
	}
	/* Another day and machine would make what is steady in live runs look like noise. */
	if (!evidence || (live >= reruns->enough && !reading->intermittent))
		return;
	VEC_EACH (failure, &evidence->failures) {
		const struct cause *cause = failure->cause;
		int runs = bounded(failure->on_base, MOST_RECORDED);

		if (cause && cause->marks.len && !is_forgiven_only_there(reading, cause))
			samples_add(reading->samples, TREE_TRUNK, cause,
				    runs ? (cause->marks.items->site ? runs : 1)
					 : reading->intermittent);
	}
}

void trunk_runs_read(struct trunk_runs *trunk_runs, const struct diagnosis *diagnosis)
{
	const struct reruns *reruns = diagnosis->reruns;
	const struct trunk_evidence *evidence = reruns->test->evidence;
	struct reading reading = {.reruns = reruns,
				  .trunk_runs = trunk_runs,
				  .diagnosed_alike = diagnosis_shows_one_cause(diagnosis)};
	struct tally ancestors = {0};

	*trunk_runs = (struct trunk_runs){.wandering = wandering_of(reruns)};
	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_must_explain(reruns, attempt) &&
		    !(attempt->cause->garbled && has_clean_form(reruns, attempt->cause)))
			VEC_PUSH(&reading.here, attempt->cause);
	reading.same_operands = reading.here.len > 1;
	VEC_EACH (here, &reading.here)
		reading.same_operands &= !cause_operands_differing(*here, reruns->first->cause);
	reading.intermittent = !tally_is_steady(reruns_here(reruns));
	gather_samples(&reading, evidence);
	read_live(&reading);
	trunk_runs->spoiled = passes_only_at_first(reruns);
	if (history_applies(&reading, evidence)) {
		read_recorded(&reading, evidence);
		ancestors = read_ancestors(&reading, evidence);
	}
	trunk_runs->base = tally_sum(trunk_runs->live, trunk_runs->recorded);
	trunk_runs->all = tally_sum(trunk_runs->base, ancestors);
	VEC_EACH (here, &reading.here)
		if (!is_trunks_when_alone(&reading, *here))
			match(&reading, *here);
	samples_compare(reading.samples, trunk_runs->unmatched, trunk_runs->other,
			&trunk_runs->contrast);
	samples_free(reading.samples);
	VEC_RELEASE(&reading.here);
	VEC_RELEASE(&reading.trunk);
}
