#include "verdict/sentences.h"

#include "base/text.h"
#include "verdict/drift.h"
#include "verdict/inputs.h"
#include "verdict/order_proof.h"

enum {
	LONGEST_QUOTE = 160
};

static struct span first_line(struct span text)
{
	struct span line = {0};

	span_split(&text, '\n', &line);
	return utf8_head(line, LONGEST_QUOTE);
}

struct span cause_quote(const struct cause *cause)
{
	return first_line(span_of(cause->message));
}

const char *trunk_in_words(const struct assessment *assessment)
{
	return assessment->reruns.run->facts.on_trunk ? "the last tested commit" : "trunk";
}

static void put_here(struct buf *out, const struct reruns *reruns)
{
	static const char *const settings[] = {"", " after the same tests", " with cold caches"};
	struct tally here = reruns_here(reruns);

	if (!here.runs)
		buf_puts(out, "failed its only run here");
	else if (here.runs == 1)
		buf_printf(out, "%s here%s",
			   here.failures ? "failed both runs" : "failed once, then passed",
			   settings[reruns->setting]);
	else
		buf_printf(out, "failed %s%d of %d runs here%s", here.failures ? "" : "once, then ",
			   here.failures, here.runs, settings[reruns->setting]);
}

static void put_why_no_trunk(struct buf *out, const struct assessment *assessment)
{
	const struct run *run = assessment->reruns.run;
	const struct attempt *unusable = assessment->trunk_runs.trial.last_void;
	const char *why = "no history covers it, and there were no live runs (see `--build`)";

	if (unusable && attempt_evidence(unusable) != unusable->ending) {
		buf_printf(out, "; the run on %s proves nothing: ", trunk_in_words(assessment));
		inputs_explain(unusable->details ? &unusable->details->inputs : NULL, out);
		return;
	}
	if (run->facts.imported)
		why = "the result comes from another runner";
	else if (unusable && unusable->note)
		why = unusable->note;
	else if (run->facts.trunk_problem)
		why = run->facts.trunk_problem;
	else if (run->facts.revision.base_problem)
		why = run->facts.revision.base_problem;
	else if (!run->facts.revision.base)
		why = "there is no commit to compare with";
	else if (run->end.budget_spent)
		why = "no history covers it, and the time budget ended";
	buf_printf(out, "; not compared with %s: %s", trunk_in_words(assessment), why);
}

static void put_trunk(struct buf *out, const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	const struct trunk_evidence *evidence = assessment->reruns.test->evidence;
	struct tally alike = assessment_trunk_alike(assessment);
	struct tally trunk = assessment_trunk_tally(assessment);

	if (!trunk_runs->base.runs && (trunk_runs->absent || trunk_runs->skipped)) {
		buf_printf(out, "; it %s on %s",
			   trunk_runs->absent ? "does not exist" : "is skipped",
			   trunk_in_words(assessment));
		return;
	}
	buf_printf(out, ", %d of %d on %s", trunk.failures, trunk.runs, trunk_in_words(assessment));
	if (trunk.runs > trunk_runs->live.runs)
		buf_puts(out, trunk_runs->live.runs ? " (partly from history" : " (from history");
	if (trunk_runs->recorded.runs && evidence->distance > 0)
		buf_printf(out, ", %d commit%s before the merge base", evidence->distance,
			   plural((size_t)evidence->distance));
	if (trunk.runs > trunk_runs->live.runs)
		buf_putc(out, ')');
	if (alike.failures < trunk.failures && alike.failures)
		buf_printf(out, ", %d of them this way", alike.failures);
	else if (alike.failures < trunk.failures && assessment->reason != REASON_INDISTINCT &&
		 assessment->reason != REASON_UNPROVED)
		buf_puts(out, ", but never this way");
}

/* How a failure with the same root as trunk's is worse, or NULL. */
static const char *how_worse(const struct cause *here, const struct cause *trunk)
{
	if (!cause_same_root(here, trunk) || cause_operands_differing(here, trunk) == 2)
		return NULL;
	if (trunk->marks.items->occurrences &&
	    here->marks.items->occurrences & ~trunk->marks.items->occurrences)
		return "it fails at another line with the same text";
	if (cause_has_nan(here) && !cause_has_nan(trunk))
		return "the result is NaN or infinite";
	if (cause_is_severe(here) && !cause_is_severe(trunk))
		return "there is a crash or a GPU fault too";
	if (here->marks.len > trunk->marks.len ||
	    here->marks.items->count > trunk->marks.items->count)
		return "more checks fail";
	if (here->marks.items->mismatches > trunk->marks.items->mismatches)
		return "more elements are wrong";
	return here->marks.items->magnitude > trunk->marks.items->magnitude ? "the error is larger"
									    : NULL;
}

static bool has_mark(const struct cause *cause, const struct failure_mark *wanted)
{
	VEC_EACH (mark, &cause->marks)
		if (string_equals(mark->signature, wanted->signature))
			return true;
	return false;
}

struct span added_failure_quote(const struct assessment *assessment)
{
	const struct cause *here = assessment->trunk_runs.unmatched;
	const struct cause *trunk = assessment->trunk_runs.other;

	if (here && trunk && cause_same_root(here, trunk))
		VEC_EACH (mark, &here->marks)
			if (mark->texts.len && !has_mark(trunk, mark))
				return first_line(span_of(mark->texts.items[0]));
	return span_of("");
}

static const struct frame *next_own_frame(const struct cause *cause, size_t *at)
{
	while (*at < cause->frames.len)
		if (!cause->frames.items[(*at)++].framework)
			return &cause->frames.items[*at - 1];
	return NULL;
}

/* Quoting trunk's message would only repeat the one here. */
static void put_other_code(struct buf *out, const struct cause *here, const struct cause *trunk)
{
	const struct frame *ours, *theirs;
	size_t at_here = 0, at_trunk = 0;

	while ((ours = next_own_frame(here, &at_here)) &&
	       (theirs = next_own_frame(trunk, &at_trunk))) {
		bool same_line = string_equals(ours->source, theirs->source) ||
				 (!ours->source && !theirs->source);
		const char *mine = same_line ? ours->function : ours->source;
		const char *other = same_line ? theirs->function : theirs->source;

		if (mine && other && !string_equals(mine, other)) {
			buf_printf(out, "in other code: `%.*s` there, `%.*s` here",
				   SPAN_ARGS(first_line(span_of(other))),
				   SPAN_ARGS(first_line(span_of(mine))));
			return;
		}
	}
	buf_puts(out, "at another check, by other calls or with other details");
}

static void put_other_cause(struct buf *out, const struct assessment *assessment)
{
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	const char *worse = how_worse(trunk_runs->unmatched, trunk_runs->other);
	struct contrast contrast = trunk_runs->contrast;
	const struct cause *here = trunk_runs->unmatched, *other = trunk_runs->other;
	struct span added = added_failure_quote(assessment);

	if (!worse && !(contrast.here.len && contrast.trunk.len) && here && other &&
	    !trunk_runs->all.failures && cause_quote(here).len == cause_quote(other).len &&
	    span_holds(cause_quote(here), cause_quote(other))) {
		buf_printf(out, "; %s fails with the same message, but ",
			   trunk_in_words(assessment));
		put_other_code(out, here, other);
		return;
	}
	if (worse && added.len)
		buf_printf(out, "; %s fails the same check, but here %s, and only here: `%.*s`",
			   trunk_in_words(assessment), worse, SPAN_ARGS(added));
	else if (worse)
		buf_printf(out, "; %s fails the same check, but here %s",
			   trunk_in_words(assessment), worse);
	else if (contrast.here.len && contrast.trunk.len)
		buf_printf(out, "; %s fails in the same place, but with `%.*s` for `%.*s`",
			   trunk_in_words(assessment), SPAN_ARGS(first_line(contrast.trunk)),
			   SPAN_ARGS(first_line(contrast.here)));
	else if (trunk_runs->other && !trunk_runs->all.failures)
		buf_printf(out, "; %s fails differently: `%.*s`", trunk_in_words(assessment),
			   SPAN_ARGS(cause_quote(trunk_runs->other)));
	else if (trunk_runs->unmatched)
		buf_printf(out, "; only here does it also fail with: `%.*s`",
			   SPAN_ARGS(cause_quote(trunk_runs->unmatched)));
}

static void put_why_no_order(struct buf *out, const struct assessment *assessment)
{
	const struct attempt *replay = test_replay_on_trunk(assessment->reruns.test);

	buf_printf(out,
		   "; those runs were alone, and the run on %s after the tests before it proves "
		   "nothing: ",
		   trunk_in_words(assessment));
	if (attempt_evidence(replay) != replay->ending && replay->ending != ENDING_UNUSABLE)
		inputs_explain(replay->details ? &replay->details->inputs : NULL, out);
	else
		buf_puts(out, replay->note ? replay->note : ending_names[replay->ending]);
}

static void put_leftover(struct buf *out, const struct attempt_details *rerun)
{
	if (rerun->doubtful && !rerun->unwatched)
		buf_printf(out,
			   "; no rerun passed without the files that this run made, such as `%s`,",
			   rerun->leftover);
	else if (rerun->altered)
		buf_printf(out, "; the reruns looked at `%s`, which this run removed or altered,",
			   rerun->leftover);
	else if (rerun->leftover)
		buf_printf(out, "; the reruns used `%s`, which this run made,", rerun->leftover);
	else
		buf_printf(out,
			   "; the reruns could not be watched for files that this run made (%s),",
			   rerun->unwatched);
	buf_puts(out, " so it may fail in every clean checkout");
}

char *describe_evidence(const struct assessment *assessment)
{
	static const char *const remarks[] = {
		[REASON_TOO_LITTLE] = "too few runs to tell whether this change is to blame",
		[REASON_INDISTINCT] = "both sides fail, but say too little to show that the cause "
				      "is the same",
		[REASON_UNPROVED] =
			"both sides fail in the same place, but it is not shown that the "
			"failure here is no worse",
		[REASON_WANDERING] = "both sides crash in varying places, and trunk has not "
				     "crashed in all of those seen here",
		[REASON_SEVERE] =
			"a memory fault, device assert, race, crash, NaN or grossly wrong "
			"result is excused only when trunk shows it too",
		[REASON_NO_DIFFERENCE] = "the comparison finds no difference",
		[REASON_SETTING_OPEN] = "it is not ruled out that earlier tests or a cold cache "
					"make it fail",
		[REASON_PASSES_IN_ORDER] = "those runs were alone, and trunk does not fail so "
					   "after the tests before it",
		[REASON_ORDER_OPEN] = "those runs were alone, and it may need the tests before it",
		[REASON_COLD_IN_ORDER] = "it fails again with cold caches after the tests before "
					 "it, as it may in every fresh job",
		[REASON_TRUNK_SPOILED] = "trunk may fail only by what an earlier run there left",
		[REASON_POLLUTION_OPEN] = "the search for the test that breaks it did not finish",
		[REASON_DEEPER_DIFFERS] = "the same diagnosis does not find this cause on trunk",
		[REASON_DEEPER_OPEN] = "what diagnosis found here was not looked for on trunk",
		[REASON_SAMPLE] = "a sample of the tests that fail this way was rerun, and each "
				  "failure was new",
	};
	struct buf out = {0};
	const char *step = assessment->trunk_runs.contrast.step;

	put_here(&out, &assessment->reruns);
	if (assessment->reason == REASON_NO_TRUNK)
		put_why_no_trunk(&out, assessment);
	else if (assessment->reason != REASON_SAMPLE && assessment->verdict != VERDICT_UNSTABLE)
		put_trunk(&out, assessment);
	if (assessment->reason == REASON_OTHER_CAUSE)
		put_other_cause(&out, assessment);
	if (assessment->reason == REASON_ORDER_UNPROVABLE)
		put_why_no_order(&out, assessment);
	if (assessment->reason == REASON_LEFTOVER)
		put_leftover(&out, reruns_leftover(&assessment->reruns));
	if (assessment->reason == REASON_UNPROVED && step && (step = strstr(step, ": ")))
		buf_printf(&out, "; trunk is not shown to fail in the step `%s`", step + 2);
	else if (remarks[assessment->reason])
		buf_printf(&out, "; %s", remarks[assessment->reason]);
	if (assessment->reason == REASON_TOO_LITTLE && assessment->reruns.run->end.budget_spent)
		buf_puts(&out, " (the time budget ended)");
	if (assessment->verdict == VERDICT_UNCOMPARED &&
	    assessment->reruns.run->end.budget_needed &&
	    (assessment_is_comparing(assessment) || assessment->reason == REASON_NO_TRUNK))
		buf_printf(&out, "; `--budget %d` should be enough",
			   assessment->reruns.run->end.budget_needed);
	if (assessment->verdict == VERDICT_BROKEN_ON_TRUNK)
		drift_describe(&assessment->reruns, &out);
	if (assessment->reruns.forgiven)
		buf_puts(&out, "; its own runner let the failure pass");
	else if (assessment->reruns.dropped)
		buf_puts(&out, "; the script that started it let the failure pass");
	if (assessment->verdict == VERDICT_UNSTABLE) {
		const struct run *run = assessment->reruns.run;
		const struct test *test = assessment->diagnosis.subject;
		const struct quarantine_entry *entry = quarantine_of(run, test, QUARANTINE_ACTIVE);
		const char *reason =
			(entry ? entry : quarantine_of(run, test, QUARANTINE_ADDED))->reason;

		buf_printf(&out, "; quarantined%s%s", reason ? ": " : "", reason ? reason : "");
	}
	return buf_detach(&out);
}
