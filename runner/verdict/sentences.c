#include "verdict/sentences.h"

#include "base/text.h"
#include "verdict/drift.h"
#include "verdict/inputs.h"
#include "verdict/ladder.h"
#include "verdict/order_proof.h"
#include "verdict/switch_words.h"

#define PLAIN_RERUN "the trace is from a rerun"

enum {
	LONGEST_QUOTE = 160
};

static struct span first_line(struct span text)
{
	struct span line = {0};

	span_split(&text, '\n', &line);
	return utf8_head(line, LONGEST_QUOTE);
}

/* The start of a cause's message, for SPAN_ARGS. */
static struct span quote(const struct cause *cause)
{
	return first_line(span_of(cause->message));
}

static const char *trunk_name(const struct assessment *assessment)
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
		buf_printf(out, "; the run on %s proves nothing: ", trunk_name(assessment));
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
	buf_printf(out, "; not compared with %s: %s", trunk_name(assessment), why);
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
			   trunk_name(assessment));
		return;
	}
	buf_printf(out, ", %d of %d on %s", trunk.failures, trunk.runs, trunk_name(assessment));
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

static bool has_nan(const struct cause *cause)
{
	VEC_EACH (mark, &cause->marks)
		if (mark->not_finite)
			return true;
	return false;
}

/* How a failure with the same root as trunk's is worse, or NULL. */
static const char *how_worse(const struct cause *here, const struct cause *trunk)
{
	if (!cause_same_root(here, trunk) || cause_operands_differing(here, trunk) == 2)
		return NULL;
	if (trunk->marks.items->occurrences &&
	    here->marks.items->occurrences & ~trunk->marks.items->occurrences)
		return "it fails at another line with the same text";
	if (has_nan(here) && !has_nan(trunk))
		return "the result is NaN or infinite";
	if (here->marks.len > trunk->marks.len ||
	    here->marks.items->count > trunk->marks.items->count)
		return "more checks fail";
	if (here->marks.items->mismatches > trunk->marks.items->mismatches)
		return "more elements are wrong";
	return here->marks.items->magnitude > trunk->marks.items->magnitude ? "the error is larger"
									    : NULL;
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

	if (!worse && !(contrast.here.len && contrast.trunk.len) && here && other &&
	    !trunk_runs->all.failures && quote(here).len == quote(other).len &&
	    span_holds(quote(here), quote(other))) {
		buf_printf(out, "; %s fails with the same message, but ", trunk_name(assessment));
		put_other_code(out, here, other);
		return;
	}
	if (worse)
		buf_printf(out, "; %s fails the same check, but here %s", trunk_name(assessment),
			   worse);
	else if (contrast.here.len && contrast.trunk.len)
		buf_printf(out, "; %s fails in the same place, but with `%.*s` for `%.*s`",
			   trunk_name(assessment), SPAN_ARGS(first_line(contrast.trunk)),
			   SPAN_ARGS(first_line(contrast.here)));
	else if (trunk_runs->other && !trunk_runs->all.failures)
		buf_printf(out, "; %s fails differently: `%.*s`", trunk_name(assessment),
			   SPAN_ARGS(quote(trunk_runs->other)));
	else if (trunk_runs->unmatched)
		buf_printf(out, "; only here does it also fail with: `%.*s`",
			   SPAN_ARGS(quote(trunk_runs->unmatched)));
}

static void put_why_no_order(struct buf *out, const struct assessment *assessment)
{
	const struct attempt *replay = test_replay_on_trunk(assessment->reruns.test);

	buf_printf(out,
		   "; those runs were alone, and the run on %s after the tests before it proves "
		   "nothing: ",
		   trunk_name(assessment));
	if (attempt_evidence(replay) != replay->ending && replay->ending != ENDING_UNUSABLE)
		inputs_explain(replay->details ? &replay->details->inputs : NULL, out);
	else
		buf_puts(out, replay->note ? replay->note : ending_names[replay->ending]);
}

static void put_leftover(struct buf *out, const struct attempt_details *rerun)
{
	if (rerun->leftover)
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
		[REASON_POLLUTION_OPEN] = "the search for the test that breaks it did not finish",
		[REASON_DEEPER_DIFFERS] = "the same diagnosis does not find this cause on trunk",
		[REASON_DEEPER_OPEN] = "what diagnosis found here was not looked for on trunk",
		[REASON_SAMPLE] = "a sample of the tests that fail this way was rerun, and each "
				  "failure was new",
	};
	struct buf out = {0};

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
	if (remarks[assessment->reason])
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
		const char *reason = quarantine_of(assessment->reruns.run,
						   assessment->diagnosis.subject, QUARANTINE_ACTIVE)
					     ->reason;

		buf_printf(&out, "; quarantined%s%s", reason ? ": " : "", reason ? reason : "");
	}
	return buf_detach(&out);
}

static void add_setting_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct pollution *pollution = &assessment->pollution;
	struct tally alone = reruns->trials[SETTING_ALONE].tally;

	if (pollution->owner)
		strvec_pushf(
			clues,
			"it left a GPU fault that surfaced in `%s`, which passes without it and "
			"is reported as passed",
			reruns->test->name);
	else if (pollution->state == POLLUTION_DONE)
		strvec_pushf(clues,
			     "passes alone, and fails after `%s`%s: suspect state left behind",
			     reruns->run->tests.items[pollution->tests.items[0]]->name,
			     pollution->tests.len > 1 ? " and others" : "");
	else if (reruns->skips_alone)
		strvec_push(clues,
			    reruns->setting == SETTING_ORDERED
				    ? "it skips alone, so it was run after the tests before it"
				    : "it skips when it is run alone");
	else if (reruns->needs_order)
		strvec_push(clues, "it fails alone on trunk too: it needs the tests before it");
	else if (reruns->setting == SETTING_ORDERED)
		strvec_pushf(
			clues,
			"failed %d of %d runs alone: suspect state left behind by one of the %zu "
			"tests before it",
			alone.failures, alone.runs, reruns->sequence->len);
	else if (reruns->setting == SETTING_COLD)
		strvec_push(clues, "fails with cold caches, and passes once a run has warmed them");
	else if (reruns->suspicions[SETTING_ORDERED] &&
		 reruns->trials[SETTING_ORDERED].tally.failures)
		strvec_push(clues, "failed again after the tests that ran before it");
}

static void add_switch_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct diagnosis *diagnosis = &assessment->diagnosis;
	const struct attempt *rung = ladder_first_rung(diagnosis);
	struct tally here = reruns_here(&assessment->reruns);
	unsigned credited;
	char *names, *suspects;
	enum effect effect;
	bool cured;

	if (!rung)
		return;
	effect = diagnosis_effect(diagnosis, rung);
	cured = effect == EFFECT_VANISHED && here.runs && tally_is_steady(here) &&
		!assessment->pollution.owner && diagnosis->source->cause->kind != KIND_RACE;
	credited = ladder_deciding_class(diagnosis, rung);
	credited = credited ? credited : SWITCHES_DIAGNOSTIC & ~(unsigned)SWITCH_BETTER_TRACE;
	credited &= switches_perhaps_read(rung);
	names = switches_names(credited);
	suspects = switches_suspects(credited);
	if (cured && credited)
		strvec_pushf(clues, "passes with %s: suspect %s", names, suspects);
	else if (cured)
		strvec_push(clues, "passed in a diagnostic rerun, though not through any switch "
				   "that it read: suspect chance or timing");
	else if (rung->ending == ENDING_SKIPPED)
		strvec_push(clues, "skips under the diagnostic switches, which is not a pass");
	else if (effect == EFFECT_CHANGED &&
		 !cause_same_root(rung->cause, diagnosis->source->cause))
		strvec_pushf(clues, "fails in another way %s%s%s: `%.*s`",
			     credited ? "with " : "in a rerun", names,
			     credited ? ", which may be their doing" : "",
			     SPAN_ARGS(quote(rung->cause)));
	free(names);
	free(suspects);
}

static void add_source_clue(const struct assessment *assessment, struct strvec *clues)
{
	const struct attempt *source = assessment->diagnosis.source;
	const struct cause *first = assessment->reruns.first->cause;
	bool is_fault = cause_is_gpu_fault(source->cause);
	struct buf clue = {0};

	if (!diagnosis_goes_deeper(&assessment->diagnosis) &&
	    !(first->masked && !source->cause->masked))
		return;
	if (source->purpose != PURPOSE_DIAGNOSE)
		return;
	if (source->conditions.method.tool != TOOL_NONE)
		buf_printf(&clue, "found by %s",
			   source->conditions.method.tool == TOOL_PROBE
				   ? "the launch probe"
				   : tool_names[source->conditions.method.tool]);
	else if (source->conditions.method.switches & SWITCH_CORE_DUMP)
		buf_puts(&clue, "the trace is from the rerun with a GPU core dump");
	else if (switches_read(source) & (is_fault ? SWITCH_SYNC_LAUNCH : SWITCH_SERIAL_COMPILE))
		buf_printf(&clue, "the trace is from the rerun with %s",
			   is_fault ? "blocking launches" : "serial compilation");
	else
		buf_puts(&clue, PLAIN_RERUN);
	if (!(cause_is_gpu_fault(first) && first->kind == source->cause->kind) &&
	    !span_holds(span_of(source->cause->message), quote(first)) && quote(first).len)
		buf_printf(&clue, "; the first run showed only: `%.*s`", SPAN_ARGS(quote(first)));
	if (!string_equals(clue.data, PLAIN_RERUN))
		strvec_push(clues, clue.data);
	buf_release(&clue);
}

static void add_fill_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct attempt *nan = diagnosis_with_tool(&assessment->diagnosis, TOOL_FILL_NAN);
	const struct attempt *junk = diagnosis_with_tool(&assessment->diagnosis, TOOL_FILL_JUNK);
	struct tally alone = assessment->reruns.trials[SETTING_ALONE].tally;

	if (nan && nan->ending == ENDING_FAILED && has_nan(nan->cause) &&
	    !has_nan(assessment->reruns.first->cause))
		strvec_push(clues, "NaN in fresh memory reaches the result: suspect a read of "
				   "uninitialised memory");
	if (junk && ending_is_failure(junk->ending) && junk->ending != ENDING_TIMED_OUT &&
	    !alone.failures && assessment->reruns.setting == SETTING_ALONE)
		strvec_push(clues, "fails again when fresh memory holds junk: suspect a read of "
				   "uninitialised memory");
}

static void add_core_dump_clue(const struct assessment *assessment, struct strvec *clues)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct cause *cause = assessment->diagnosis.source->cause;

	if (cause_is_gpu_fault(cause) && !cause_is_located(cause) &&
	    !tally_is_steady(reruns_here(reruns)) &&
	    !(reruns->run->facts.method.switches & SWITCH_CORE_DUMP))
		strvec_push(clues,
			    "the GPU fault did not come back for diagnosis: with `--core-dumps`, "
			    "its next occurrence gives the kernel and line");
}

static void add_change_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct test *test = assessment->diagnosis.subject;
	const struct run *run = assessment->reruns.run;
	const struct quarantine_entry *expired = quarantine_of(run, test, QUARANTINE_EXPIRED);

	if (test->evidence && test->evidence->cause_on_changed_line)
		strvec_push(clues, "the cause lies on a line that this change touches");
	if (test->evidence && test->evidence->file_edited)
		strvec_push(clues, "this change edits the test's file");
	if (assessment->verdict == VERDICT_UNSTABLE)
		return;
	if (quarantine_of(run, test, QUARANTINE_ACTIVE))
		strvec_push(
			clues,
			"its quarantine does not cover a steady crash that trunk does not have");
	if (quarantine_of(run, test, QUARANTINE_ADDED))
		strvec_push(clues, "this change adds its quarantine entry, which excuses nothing "
				   "until it is on trunk");
	if (expired)
		strvec_pushf(clues, "its quarantine entry expired%s%s",
			     expired->expires ? " on " : "",
			     expired->expires ? expired->expires : "");
}

static const char *step_name(const struct step *step)
{
	if (step->in_order)
		return "a run of trunk after the tests before it";
	if (step->tree == TREE_TRUNK)
		return "runs on trunk";
	if (step->purpose == PURPOSE_CONFIRM)
		return "unchanged reruns";
	if (step->purpose == PURPOSE_REPLAY)
		return "replays of its worker's order";
	if (step->purpose == PURPOSE_COLD_CACHE)
		return "a rerun with cold caches";
	if (step->method.switches & SWITCH_CORE_DUMP)
		return "a GPU core dump";
	if (step->method.tool == TOOL_PROBE)
		return "the launch's host stack";
	return step->method.tool == TOOL_NONE ? "a diagnostic rerun" : "the sanitizers";
}

static void add_budget_clue(const struct assessment *assessment, struct strvec *clues)
{
	struct strvec left_out = {0};
	struct buf clue = {0};

	VEC_EACH (step, &assessment->steps)
		if (step->urgency != URGENCY_SPARE)
			strvec_push_unique(&left_out, step_name(step));
	if (left_out.len) {
		buf_puts(&clue, "the time budget left out ");
		strvec_join(&left_out, ", ", &clue);
		strvec_push_owned(clues, buf_detach(&clue));
	}
	strvec_release(&left_out);
}

/* What an excuse leaves open. */
static void add_excuse_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct cause *alike = assessment->trunk_runs.alike;

	if (assessment->trunk_runs.mended)
		strvec_push(clues, "trunk used to fail this way now and then, and no longer does");
	if (assessment->verdict != VERDICT_BROKEN_ON_TRUNK)
		return;
	if (assessment->reruns.test->scope == SCOPE_COLLECTION)
		strvec_push(clues, "none of its tests ran, so nothing shows whether this change "
				   "breaks them");
	if (cause_operands_differing(assessment->reruns.first->cause, alike))
		strvec_pushf(clues, "%s fails the same check with another value: `%.*s`",
			     trunk_name(assessment), SPAN_ARGS(quote(alike)));
}

/* Where the evidence does not say so already. */
static void add_taint_clue(const struct assessment *assessment, struct strvec *clues)
{
	struct buf clue = {0};

	if (assessment->reason == REASON_NO_TRUNK ||
	    !verdict_blocks(assessment_likely_verdict(assessment)))
		return;
	EACH_ATTEMPT (attempt, assessment->reruns.test) {
		if (clue.len || attempt_evidence(attempt) == attempt->ending)
			continue;
		buf_printf(&clue, "a run on %s was left out: ", trunk_name(assessment));
		inputs_explain(attempt->details ? &attempt->details->inputs : NULL, &clue);
		strvec_push_owned(clues, clue.data);
	}
}

void describe_clues(const struct assessment *assessment, struct strvec *clues)
{
	add_excuse_clues(assessment, clues);
	add_taint_clue(assessment, clues);
	add_setting_clues(assessment, clues);
	add_source_clue(assessment, clues);
	add_switch_clues(assessment, clues);
	add_fill_clues(assessment, clues);
	add_core_dump_clue(assessment, clues);
	add_change_clues(assessment, clues);
	if (assessment->reruns.run->end.budget_spent)
		add_budget_clue(assessment, clues);
}
