#include "verdict/ladder.h"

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

static void want(struct study *study, unsigned switches, enum tool tool, enum urgency urgency)
{
	struct method method = setting_method(study->dossier.setting);

	method.switches |= switches;
	method.tool = tool;
	study_want_diagnosis(study, SIDE_CHANGE, method, urgency);
}

static bool has_tool(struct study *study, enum tool tool)
{
	study->missed_tools |= (1U << tool) & ~study->means.tools;
	return study->means.tools & (1U << tool);
}

const struct attempt *ladder_first_rung(const struct account *account)
{
	const struct attempt *rung = account_with_switches(account, SWITCHES_DIAGNOSTIC);

	if (!rung && account->dossier->opaque)
		rung = account_with_switches(account, SWITCHES_DIAGNOSTIC | SWITCH_CORE_DUMP);
	return rung;
}

static const unsigned *classes_for(const struct attempt *rung)
{
	return rung->ending == ENDING_PASSED ? classes_when_vanished : classes_when_changed;
}

unsigned ladder_deciding_class(const struct account *account, const struct attempt *rung)
{
	for (const unsigned *candidate = classes_for(rung); *candidate; candidate++) {
		const struct attempt *apart = account_with_switches(account, *candidate);

		if (apart && apart->ending == rung->ending &&
		    (rung->ending == ENDING_PASSED || cause_same_root(apart->cause, rung->cause)))
			return *candidate;
	}
	return 0;
}

static bool needs_narrowing(struct study *study, const struct attempt *rung)
{
	const struct dossier *dossier = &study->dossier;
	enum bearing bearing = account_bearing(&study->account, rung);
	struct tally here = dossier_here(dossier);
	int steady_runs = MIN(dossier->enough, STEADY_BEFORE_NARROWING);

	if (bearing == BEARING_VANISHED && tally_is_steady(here) && !study->bisection.owner) {
		study_want_runs(study, SIDE_CHANGE, dossier->setting, steady_runs, URGENCY_LOCATE);
		return here.runs >= steady_runs;
	}
	if (bearing == BEARING_REVEALS)
		return !account_trusts(&study->account, rung);
	return bearing == BEARING_CHANGED && rung->ending != ENDING_TIMED_OUT;
}

static void narrow(struct study *study, const struct attempt *rung)
{
	const struct account *account = &study->account;
	unsigned already = setting_method(study->dossier.setting).switches;

	if (!needs_narrowing(study, rung) || ladder_deciding_class(account, rung))
		return;
	for (const unsigned *candidate = classes_for(rung); *candidate; candidate++) {
		const struct attempt *apart = account_with_switches(account, *candidate);

		if (!apart && (*candidate & ~already)) {
			want(study, *candidate, TOOL_NONE, URGENCY_LOCATE);
			return;
		}
		if (apart && apart->ending == ENDING_TIMED_OUT)
			return;
	}
}

static bool want_dump(struct study *study, unsigned switches, enum urgency urgency)
{
	if (account_with_switches(&study->account, switches | SWITCH_CORE_DUMP))
		return false;
	want(study, switches | SWITCH_CORE_DUMP, TOOL_NONE, urgency);
	return true;
}

static void want_tools(struct study *study, unsigned switches, const enum tool *tools)
{
	int room = study->means.workers > 1 ? TOOLS_AT_ONCE : 1;

	for (; *tools != TOOL_NONE && room; tools++) {
		bool needs_pool_off = *tools != TOOL_PROBE && *tools != TOOL_RACECHECK &&
				      *tools != TOOL_SYNCCHECK;
		const struct attempt *made = account_with_tool(&study->account, *tools);

		/* The other tools would be as slow. */
		if (made && made->ending == ENDING_TIMED_OUT && *tools == TOOL_MEMCHECK)
			return;
		if (made || !has_tool(study, *tools))
			continue;
		want(study, switches | (needs_pool_off ? SWITCH_NO_POOL : 0), *tools,
		     *tools <= TOOL_RACECHECK ? URGENCY_LOCATE : URGENCY_DETAIL);
		room--;
	}
}

/* Once a class of switches is seen to cure it, only a race could have faked that. */
static void explain_wrong_result(struct study *study, unsigned switches, bool cured)
{
	/* NaN shows in a result that is wrong anyway; junk makes a rare failure come back. */
	enum tool fill = tally_is_steady(study->dossier.trials[SETTING_ALONE].tally)
				 ? TOOL_FILL_NAN
				 : TOOL_FILL_JUNK;

	if (cured)
		want_tools(study, switches, (const enum tool[]){TOOL_RACECHECK, TOOL_NONE});
	else
		want_tools(study, switches,
			   (const enum tool[]){TOOL_MEMCHECK, TOOL_RACECHECK, TOOL_INITCHECK,
					       TOOL_SYNCCHECK, fill, TOOL_NONE});
}

static bool can_use_gpu_tools(const struct study *study)
{
	return study->means.gpu && study->dossier.run->facts.method.tool == TOOL_NONE &&
	       study->dossier.test->scope != SCOPE_COLLECTION;
}

static bool is_unlocated_fault(const struct study *study)
{
	const struct attempt *source = study->account.source;

	return can_use_gpu_tools(study) && cause_is_gpu_fault(source->cause) &&
	       !cause_is_located(source->cause) && !tool_is_sanitizer(source->method.tool);
}

/* The driver serves one tool at a time, so the dump and the probe each take a run. */
static void locate_fault(struct study *study, unsigned switches)
{
	const struct account *account = &study->account;

	if (is_unlocated_fault(study) && !want_dump(study, switches, URGENCY_LOCATE))
		want_tools(study, switches, (const enum tool[]){TOOL_MEMCHECK, TOOL_NONE});
	if (!cause_has_users_host_frame(account->host->cause) &&
	    !tool_is_sanitizer(account->source->method.tool))
		want_tools(study, switches, (const enum tool[]){TOOL_PROBE, TOOL_NONE});
}

static void want_first_rung(struct study *study)
{
	bool fault = is_unlocated_fault(study);

	if (fault && study->dossier.opaque) {
		want_dump(study, SWITCHES_DIAGNOSTIC, URGENCY_DIAGNOSE);
		return;
	}
	want(study, SWITCHES_DIAGNOSTIC, TOOL_NONE, URGENCY_DIAGNOSE);
	if (fault && study->means.workers > 1)
		want_dump(study, SWITCHES_DIAGNOSTIC, URGENCY_LOCATE);
}

/* Tools are slow, and a failure that trunk shares is not this change's to explain. */
static bool is_settled_elsewhere(const struct study *study)
{
	if (study->verdict == VERDICT_UNSTABLE)
		return true;
	return !verdict_blocks(study->verdict) && !study->baseline.unmatched &&
	       !cause_is_gpu_fault(study->account.source->cause);
}

void ladder_climb(struct study *study)
{
	const struct account *account = &study->account;
	const struct attempt *rung = ladder_first_rung(account);
	enum bearing bearing;
	unsigned switches;

	if (study->bisection.state == BISECTION_GOING)
		return;
	if (!rung) {
		want_first_rung(study);
		return;
	}
	if (study->dossier.opaque || rung->ending == ENDING_UNUSABLE || is_settled_elsewhere(study))
		return;
	narrow(study, rung);
	/* Switches that hide the failure would hide it from the tools too. */
	bearing = account_bearing(account, rung);
	switches = bearing == BEARING_SAME || bearing == BEARING_REVEALS ? SWITCHES_DIAGNOSTIC : 0;
	if (!can_use_gpu_tools(study))
		return;
	if (cause_is_gpu_fault(account->source->cause))
		locate_fault(study, switches);
	else if (cause_is_wrong_result(account->source->cause))
		explain_wrong_result(study, switches,
				     bearing == BEARING_VANISHED &&
					     ladder_deciding_class(account, rung));
}
