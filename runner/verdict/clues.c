#include "verdict/clues.h"

#include "base/text.h"
#include "verdict/inputs.h"
#include "verdict/ladder.h"
#include "verdict/sentences.h"
#include "verdict/switch_words.h"

#define PLAIN_RERUN "the trace is from a rerun"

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
			     SPAN_ARGS(cause_quote(rung->cause)));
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
	    !span_holds(span_of(source->cause->message), cause_quote(first)) &&
	    cause_quote(first).len)
		buf_printf(&clue, "; the first run showed only: `%.*s`",
			   SPAN_ARGS(cause_quote(first)));
	if (!string_equals(clue.data, PLAIN_RERUN))
		strvec_push(clues, clue.data);
	buf_release(&clue);
}

static void add_fill_clues(const struct assessment *assessment, struct strvec *clues)
{
	const struct attempt *nan = diagnosis_with_tool(&assessment->diagnosis, TOOL_FILL_NAN);
	const struct attempt *junk = diagnosis_with_tool(&assessment->diagnosis, TOOL_FILL_JUNK);
	struct tally alone = assessment->reruns.trials[SETTING_ALONE].tally;

	if (nan && nan->ending == ENDING_FAILED && cause_has_nan(nan->cause) &&
	    !cause_has_nan(assessment->reruns.first->cause))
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
	if (step->purpose == PURPOSE_CLEAN)
		return "a rerun without the files that this run made";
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
			     trunk_in_words(assessment), SPAN_ARGS(cause_quote(alike)));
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
		buf_printf(&clue, "a run on %s was left out: ", trunk_in_words(assessment));
		inputs_explain(attempt->details ? &attempt->details->inputs : NULL, &clue);
		strvec_push_owned(clues, clue.data);
	}
}

/* A pass on trunk counts however it was built, but the reader should know. */
static void add_option_clue(const struct assessment *assessment, struct strvec *clues)
{
	if (!verdict_blocks(assessment_likely_verdict(assessment)))
		return;
	EACH_ATTEMPT (attempt, assessment->reruns.test) {
		if (attempt->ending != ENDING_PASSED || !attempt->details)
			continue;
		VEC_EACH (input, &attempt->details->inputs.notable) {
			if (input->facts & INPUT_BUILD_OPTION) {
				strvec_pushf(clues, "%s passed, but was built with another `%s`",
					     trunk_in_words(assessment), input->name);
				return;
			}
		}
	}
}

void describe_clues(const struct assessment *assessment, struct strvec *clues)
{
	add_excuse_clues(assessment, clues);
	add_taint_clue(assessment, clues);
	add_option_clue(assessment, clues);
	add_setting_clues(assessment, clues);
	add_source_clue(assessment, clues);
	add_switch_clues(assessment, clues);
	add_fill_clues(assessment, clues);
	add_core_dump_clue(assessment, clues);
	add_change_clues(assessment, clues);
	if (assessment->reruns.run->end.budget_spent)
		add_budget_clue(assessment, clues);
}
