#include "verdict/study.h"

#include "verdict/comparison.h"

enum {
	CHEAP_REPLAY_SECONDS = 20
};

static const struct intvec no_tests;

static const struct intvec *predecessors_in(const struct dossier *dossier, enum setting setting)
{
	if (setting == SETTING_ORDERED)
		return dossier->sequence;
	return dossier->test->scope == SCOPE_PROCESS ? &dossier->first->after : &no_tests;
}

/* Forks share what was decided at import, so they alone are no fair sample. */
static enum cold_starts cold_starts_for(const struct study *study, const struct trial *trial,
					enum setting setting, int runs)
{
	struct tally cold = trial->cold_starts;

	if (setting == SETTING_COLD ||
	    (setting == SETTING_ORDERED && !study->dossier.first->forked))
		return COLD_ALL;
	if (!cold.runs)
		return runs > 1 && study->precedent == PRECEDENT_NONE ? COLD_ONE : COLD_NONE;
	/* So far it fails exactly in the cold starts. */
	return tally_is_steady(cold) && cold.failures == trial->tally.failures ? COLD_ALL
									       : COLD_NONE;
}

void study_want_runs(struct study *study, enum side side, enum setting setting, int runs,
		     enum urgency urgency)
{
	const struct dossier *dossier = &study->dossier;
	struct trial trial = side == SIDE_CHANGE ? dossier->trials[setting] : study->baseline.trial;
	struct step step = {
		.urgency = urgency,
		.test = dossier->test->id,
		.side = side,
		.purpose = setting_purposes[setting],
		.method = setting_method(setting),
		.after = predecessors_in(dossier, setting),
		.cold = cold_starts_for(study, &trial, setting, runs),
		.count = runs - trial.tally.runs,
	};

	if (step.count <= 0 || dossier_exhausted(dossier, &trial, side) ||
	    (side == SIDE_TRUNK && !study->means.trunk))
		return;
	/* One at a time, where the next result may well end the trial. */
	if (dossier->opaque || dossier->first->ending == ENDING_TIMED_OUT || trial.timeouts ||
	    trial.voids)
		step.count = 1;
	VEC_PUSH(&study->steps, step);
}

void study_want_diagnosis(struct study *study, enum side side, struct method method,
			  enum urgency urgency)
{
	const struct dossier *dossier = &study->dossier;
	struct step step = {
		.urgency = urgency,
		.test = study->account.subject->id,
		.side = side,
		.purpose = PURPOSE_DIAGNOSE,
		.method = method,
		.after = predecessors_in(dossier, dossier->setting),
		.count = 1,
	};

	if (study->bisection.state == BISECTION_DONE)
		step.after = study->bisection.owner ? &no_tests : &study->bisection.tests;
	/* A fork would find the caches that its siblings have filled. */
	if (dossier->setting == SETTING_COLD)
		step.cold = COLD_ALL;
	if (side == SIDE_CHANGE ? !dossier->run->facts.no_reruns : study->means.trunk)
		VEC_PUSH(&study->steps, step);
}

/* Without any trunk to compare with, a long sample could not change the verdict. */
static void want_suspicion_settled(struct study *study, enum setting setting, bool at_length)
{
	const struct dossier *dossier = &study->dossier;
	struct tally alone = dossier->trials[SETTING_ALONE].tally;
	struct tally there = dossier->trials[setting].tally;
	bool dear =
		setting == SETTING_ORDERED && dossier_replay_cost(dossier) > CHEAP_REPLAY_SECONDS;
	enum urgency urgency = dear ? URGENCY_DETAIL : URGENCY_FIRST_LOOK;

	if (there.runs && alone.runs < dossier->enough)
		study_want_runs(study, SIDE_CHANGE, SETTING_ALONE, dossier->enough, urgency);
	else if (!there.runs || alone.runs >= SECOND_LOOK_HERE ||
		 (tally_is_steady(there) && !alone.failures))
		study_want_runs(study, SIDE_CHANGE, setting, there.runs + 1, urgency);
	else if (at_length)
		study_want_runs(study, SIDE_CHANGE, SETTING_ALONE, SECOND_LOOK_HERE,
				URGENCY_SECOND_LOOK);
}

static void want_setting_found(struct study *study)
{
	const struct dossier *dossier = &study->dossier;
	bool at_length = study->baseline.all.runs > 1 || dossier->run->facts.on_trunk;

	for (enum setting setting = SETTING_ORDERED; setting < SETTINGS; setting++)
		if (dossier->setting == SETTING_ALONE &&
		    dossier->suspicions[setting] == SUSPICION_OPEN)
			want_suspicion_settled(study, setting, at_length);
	if (study->bisection.state == BISECTION_GOING)
		VEC_PUSH(&study->steps, (struct step){
						.urgency = URGENCY_LOCATE,
						.test = dossier->test->id,
						.purpose = PURPOSE_REPLAY,

						.after = &study->bisection.tests,
						.count = 1,
					});
}

void study_init(struct study *study, const struct run *run, const struct test *test,
		const struct means *means, enum precedent precedent)
{
	*study = (struct study){.means = *means, .precedent = precedent};
	dossier_read(&study->dossier, run, test);
	bisection_read(&study->bisection, &study->dossier);
	account_read(&study->account, &study->dossier, &study->bisection);
	baseline_read(&study->baseline, &study->account);
	if (precedent != PRECEDENT_BROKEN)
		study_want_runs(study, SIDE_CHANGE, SETTING_ALONE, 1, URGENCY_CONFIRM);
	/* A quarantined test may still be the victim of a fault that another test must answer for.
	 */
	if (quarantine_of(run, study->account.subject, QUARANTINE_ACTIVE)) {
		study->verdict = VERDICT_UNSTABLE;
		if (study->dossier.first->unfenced && study->dossier.first->cause->sticky)
			want_setting_found(study);
		return;
	}
	want_setting_found(study);
	compare_with_trunk(study);
}

void study_release(struct study *study)
{
	VEC_RELEASE(&study->bisection.tests);
	VEC_RELEASE(&study->steps);
}

bool study_is_comparing(const struct study *study)
{
	VEC_EACH (step, &study->steps)
		if (step->urgency != URGENCY_SPARE &&
		    (step->purpose != PURPOSE_DIAGNOSE || step->side == SIDE_TRUNK))
			return true;
	return false;
}
