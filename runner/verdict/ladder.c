#include "verdict/ladder.h"

#include "model/test_names.h"
#include "verdict/suspects.h"

enum {
	/* Reruns that must fail before one pass under switches means anything. */
	STEADY_BEFORE_NARROWING = 3,
	TOOLS_AT_ONCE = 2,
};

/* Most likely first, and ended by 0. */
static const unsigned classes_when_vanished[] = {SWITCH_NO_CACHE, SWITCH_SYNC_LAUNCH,
						 SWITCH_SERIAL_COMPILE, 0};
static const unsigned classes_when_changed[] = {SWITCHES_HARMLESS, SWITCH_SYNC_LAUNCH,
						SWITCH_NO_CACHE, 0};

static void want(struct assessment *assessment, unsigned switches, enum tool tool,
		 enum urgency urgency)
{
	struct method method = setting_method(assessment->reruns.setting);

	method.switches |= switches;
	method.tool = tool;
	assessment_want_diagnosis(assessment, TREE_CHANGE, method, urgency);
}

static bool has_tool(struct assessment *assessment, enum tool tool)
{
	assessment->omissions.tools |= (1U << tool) & ~assessment->resources.tools;
	return assessment->resources.tools & (1U << tool);
}

const struct attempt *ladder_first_rung(const struct diagnosis *diagnosis)
{
	const struct attempt *rung = diagnosis_with_switches(diagnosis, SWITCHES_DIAGNOSTIC);

	if (!rung && diagnosis->reruns->opaque)
		rung = diagnosis_with_switches(diagnosis, SWITCHES_DIAGNOSTIC | SWITCH_CORE_DUMP);
	return rung;
}

static const unsigned *classes_for(const struct attempt *rung)
{
	return rung->ending == ENDING_PASSED ? classes_when_vanished : classes_when_changed;
}

unsigned ladder_deciding_class(const struct diagnosis *diagnosis, const struct attempt *rung)
{
	for (const unsigned *candidate = classes_for(rung); *candidate; candidate++) {
		const struct attempt *apart = diagnosis_with_switches(diagnosis, *candidate);

		if (apart && apart->ending == rung->ending &&
		    (rung->ending == ENDING_PASSED || cause_same_root(apart->cause, rung->cause)))
			return *candidate;
	}
	return 0;
}

static bool needs_narrowing(struct assessment *assessment, const struct attempt *rung)
{
	const struct reruns *reruns = &assessment->reruns;
	enum effect effect = diagnosis_effect(&assessment->diagnosis, rung);
	struct tally here = reruns_here(reruns);
	int steady_runs = MIN(reruns->enough, STEADY_BEFORE_NARROWING);

	if (effect == EFFECT_VANISHED && tally_is_steady(here) && !assessment->pollution.owner) {
		assessment_want_runs(assessment, TREE_CHANGE, reruns->setting, steady_runs,
				     URGENCY_LOCATE);
		return here.runs >= steady_runs;
	}
	if (effect == EFFECT_REVEALS)
		return !diagnosis_trusts(&assessment->diagnosis, rung);
	return effect == EFFECT_CHANGED && rung->ending != ENDING_TIMED_OUT;
}

static void narrow(struct assessment *assessment, const struct attempt *rung)
{
	const struct diagnosis *diagnosis = &assessment->diagnosis;
	unsigned already = setting_method(assessment->reruns.setting).switches;

	if (!needs_narrowing(assessment, rung) || ladder_deciding_class(diagnosis, rung))
		return;
	for (const unsigned *candidate = classes_for(rung); *candidate; candidate++) {
		const struct attempt *apart = diagnosis_with_switches(diagnosis, *candidate);

		if (!apart && (*candidate & ~already)) {
			want(assessment, *candidate, TOOL_NONE, URGENCY_LOCATE);
			return;
		}
		if (apart && apart->ending == ENDING_TIMED_OUT)
			return;
	}
}

static bool want_dump(struct assessment *assessment, unsigned switches, enum urgency urgency)
{
	if (diagnosis_with_switches(&assessment->diagnosis, switches | SWITCH_CORE_DUMP))
		return false;
	want(assessment, switches | SWITCH_CORE_DUMP, TOOL_NONE, urgency);
	return true;
}

static void want_tools(struct assessment *assessment, unsigned switches, const enum tool *tools)
{
	int room = assessment->resources.workers > 1 ? TOOLS_AT_ONCE : 1;

	for (; *tools != TOOL_NONE && room; tools++) {
		const struct attempt *made = diagnosis_with_tool(&assessment->diagnosis, *tools);

		/* The other tools would be as slow. */
		if (made && made->ending == ENDING_TIMED_OUT && *tools == TOOL_MEMCHECK)
			return;
		if (made || !has_tool(assessment, *tools))
			continue;
		want(assessment, switches | instruments[*tools].needs, *tools,
		     instruments[*tools].locates ? URGENCY_LOCATE : URGENCY_DETAIL);
		room--;
	}
}

/* A race or stray memory would hardly give the same wrong values twice. */
static bool repeats_exactly(const struct reruns *reruns)
{
	struct strvec messages = {0};
	size_t failures = 0;
	bool repeats;

	EACH_ATTEMPT (attempt, reruns->test) {
		struct buf message = {0};

		if (!reruns_must_explain(reruns, attempt) || !attempt->cause->message)
			continue;
		drop_addresses(attempt->cause->message, &message);
		strvec_push_unique(&messages, buf_string(&message));
		buf_release(&message);
		failures++;
	}
	repeats = messages.len < failures && tally_is_steady(reruns_here(reruns));
	strvec_release(&messages);
	return repeats;
}

bool ladder_tools_yield(const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;

	return failure_may_have_cure(reruns->test) && cause_is_wrong_result(reruns->first->cause) &&
	       repeats_exactly(reruns);
}

/* Once a class of switches is seen to cure it, only a race could have faked that. */
static void explain_wrong_result(struct assessment *assessment, unsigned switches, bool cured)
{
	/* NaN shows in a result that is wrong anyway; junk makes a rare failure come back. */
	enum tool fill = tally_is_steady(assessment->reruns.trials[SETTING_ALONE].tally)
				 ? TOOL_FILL_NAN
				 : TOOL_FILL_JUNK;

	if ((assessment->resources.frugal && !cured && repeats_exactly(&assessment->reruns)) ||
	    (assessment->resources.searches_wait && ladder_tools_yield(assessment)))
		assessment->omissions.spared_tools = true;
	else if (cured)
		want_tools(assessment, switches, (const enum tool[]){TOOL_RACECHECK, TOOL_NONE});
	else
		want_tools(assessment, switches,
			   (const enum tool[]){TOOL_MEMCHECK, TOOL_RACECHECK, TOOL_INITCHECK,
					       TOOL_SYNCCHECK, fill, TOOL_NONE});
}

static bool can_use_gpu_tools(const struct assessment *assessment)
{
	return assessment->resources.gpu &&
	       assessment->reruns.run->facts.method.tool == TOOL_NONE &&
	       assessment->reruns.test->scope != SCOPE_COLLECTION;
}

static bool is_unlocated_fault(const struct assessment *assessment)
{
	const struct attempt *source = assessment->diagnosis.source;

	return can_use_gpu_tools(assessment) && cause_is_gpu_fault(source->cause) &&
	       !cause_is_located(source->cause) &&
	       !tool_is_sanitizer(source->conditions.method.tool);
}

/* The driver serves one tool at a time, so the dump and the probe each take a run. */
static void locate_fault(struct assessment *assessment, unsigned switches)
{
	const struct diagnosis *diagnosis = &assessment->diagnosis;

	if (is_unlocated_fault(assessment) && !want_dump(assessment, switches, URGENCY_LOCATE))
		want_tools(assessment, switches, (const enum tool[]){TOOL_MEMCHECK, TOOL_NONE});
	if (!cause_has_users_host_frame(diagnosis->host->cause) &&
	    !tool_is_sanitizer(diagnosis->source->conditions.method.tool))
		want_tools(assessment, switches, (const enum tool[]){TOOL_PROBE, TOOL_NONE});
}

static void want_first_rung(struct assessment *assessment)
{
	bool fault = is_unlocated_fault(assessment);

	if (fault && assessment->reruns.opaque) {
		want_dump(assessment, SWITCHES_DIAGNOSTIC, URGENCY_DIAGNOSE);
		return;
	}
	want(assessment, SWITCHES_DIAGNOSTIC, TOOL_NONE, URGENCY_DIAGNOSE);
	if (fault && assessment->resources.workers > 1)
		want_dump(assessment, SWITCHES_DIAGNOSTIC, URGENCY_LOCATE);
}

/* Tools are slow, and a failure that trunk shares is not this change's to explain. */
static bool is_settled_elsewhere(const struct assessment *assessment)
{
	if (assessment->verdict == VERDICT_UNSTABLE ||
	    ((assessment->reruns.forgiven || assessment->reruns.dropped) &&
	     !verdict_blocks(assessment->verdict)))
		return true;
	return !verdict_blocks(assessment_likely_verdict(assessment)) &&
	       !assessment->trunk_runs.unmatched &&
	       !cause_is_gpu_fault(assessment->diagnosis.source->cause);
}

/* A tool would keep trunk's runs from the one worker, and they may make it needless. */
static bool awaits_trunk(const struct assessment *assessment)
{
	return assessment->resources.trunk_preparing && assessment->resources.workers == 1 &&
	       assessment->verdict == VERDICT_UNCOMPARED;
}

void ladder_climb(struct assessment *assessment)
{
	const struct diagnosis *diagnosis = &assessment->diagnosis;
	const struct attempt *rung = ladder_first_rung(diagnosis);
	enum effect effect;
	unsigned switches;

	if (assessment->pollution.state == POLLUTION_GOING)
		return;
	if (!rung) {
		want_first_rung(assessment);
		return;
	}
	if (assessment->reruns.opaque || rung->ending == ENDING_UNUSABLE ||
	    is_settled_elsewhere(assessment))
		return;
	narrow(assessment, rung);
	/* Switches that hide the failure would hide it from the tools too. */
	effect = diagnosis_effect(diagnosis, rung);
	switches = effect == EFFECT_SAME || effect == EFFECT_REVEALS ? SWITCHES_DIAGNOSTIC : 0;
	if (!can_use_gpu_tools(assessment))
		return;
	if (cause_is_gpu_fault(diagnosis->source->cause))
		locate_fault(assessment, switches);
	else if (cause_is_wrong_result(diagnosis->source->cause) && !awaits_trunk(assessment))
		explain_wrong_result(assessment, switches,
				     effect == EFFECT_VANISHED &&
					     ladder_deciding_class(diagnosis, rung));
}
