#include "verdict/dossier.h"

enum {
	SLOW_SECONDS = 10,
	ENOUGH_WHEN_SLOW = 2,
	ENOUGH_IN_A_SETTING = 3,
	MOST_IN_DOUBT = 8, /* runs in a setting that has not proved worse than alone */
	MOST_TIMEOUTS = 3,
	MOST_VOIDS = 2,
};

const enum purpose setting_purposes[SETTINGS] = {PURPOSE_CONFIRM, PURPOSE_REPLAY,
						 PURPOSE_COLD_CACHE};

bool attempt_stands(const struct attempt *attempt)
{
	return !attempt->displaced && attempt->ending != ENDING_UNFINISHED;
}

const struct quarantine_entry *quarantine_of(const struct run *run, const struct test *test,
					     enum quarantine_state state)
{
	VEC_EACH (entry, &run->facts.quarantine)
		if (entry->state == state &&
		    quarantine_covers(entry, run->suites.items[test->suite].name, test->name))
			return entry;
	return NULL;
}

struct method setting_method(enum setting setting)
{
	return (struct method){.switches = setting == SETTING_COLD ? SWITCH_NO_CACHE : 0};
}

/* Sharing a GPU and dumping core change nothing until a test has already failed. */
static bool methods_are_alike(struct method a, struct method b)
{
	return a.tool == b.tool &&
	       !((a.switches ^ b.switches) & ~(unsigned)(SWITCH_SHARE_GPU | SWITCH_CORE_DUMP));
}

bool dossier_holds(const struct dossier *dossier, const struct attempt *attempt, enum side side,
		   enum setting setting)
{
	if (attempt->side != side || attempt->purpose != setting_purposes[setting] ||
	    !attempt_stands(attempt) ||
	    !methods_are_alike(attempt->method, setting_method(setting)))
		return false;
	/* Shorter sequences are steps of the bisection. */
	return setting != SETTING_ORDERED ||
	       (dossier->sequence &&
		(side == SIDE_TRUNK || attempt->after.len == dossier->sequence->len));
}

/* With caches off, another error than the first may be the switch's own doing. */
static bool counts_as_failure(const struct dossier *dossier, const struct attempt *attempt)
{
	return ending_is_failure(attempt->ending) &&
	       (attempt->purpose != PURPOSE_COLD_CACHE || attempt->side == SIDE_TRUNK ||
		cause_same_root(attempt->cause, dossier->first->cause));
}

bool dossier_must_explain(const struct dossier *dossier, const struct attempt *attempt)
{
	return attempt == dossier->first ||
	       (counts_as_failure(dossier, attempt) &&
		(dossier_holds(dossier, attempt, SIDE_CHANGE, SETTING_ALONE) ||
		 dossier_holds(dossier, attempt, SIDE_CHANGE, SETTING_ORDERED) ||
		 dossier_holds(dossier, attempt, SIDE_CHANGE, dossier->setting)));
}

struct trial dossier_trial(const struct dossier *dossier, enum side side, enum setting setting)
{
	struct trial trial = {0};

	EACH_ATTEMPT (attempt, dossier->test) {
		struct tally one = {0, 1};

		if (!dossier_holds(dossier, attempt, side, setting))
			continue;
		if (attempt->ending != ENDING_PASSED && !ending_is_failure(attempt->ending)) {
			trial.voids++;
			trial.last_void = attempt;
			continue;
		}
		one.failures = counts_as_failure(dossier, attempt);
		trial.tally = tally_sum(trial.tally, one);
		if (!attempt->forked)
			trial.cold_starts = tally_sum(trial.cold_starts, one);
		trial.timeouts += attempt->ending == ENDING_TIMED_OUT;
	}
	return trial;
}

struct tally dossier_here(const struct dossier *dossier)
{
	return dossier->trials[dossier->setting].tally;
}

bool dossier_exhausted(const struct dossier *dossier, const struct trial *trial, enum side side)
{
	return (side == SIDE_CHANGE && dossier->run->facts.no_reruns) ||
	       (dossier->opaque && trial->tally.runs + trial->voids > 0) ||
	       trial->voids >= MOST_VOIDS || trial->timeouts >= MOST_TIMEOUTS;
}

/* The test that its process ran first, found without listing all the predecessors. */
static const struct test *opener_of(const struct dossier *dossier)
{
	const struct run *run = dossier->run;
	const struct intvec *order = &dossier->first->after;
	size_t process = (size_t)dossier->first->process;

	if (!order->len && process > 0 && process < run->first_attempts.len)
		order = &run->first_attempts.items[process];
	return order->len ? run->tests.items[order->items[0]] : dossier->test;
}

/* The reruns of an entry outside any test already come after its predecessors. */
bool dossier_has_predecessors(const struct dossier *dossier)
{
	return dossier->test->scope == SCOPE_TEST && opener_of(dossier) != dossier->test;
}

double dossier_replay_cost(const struct dossier *dossier)
{
	const struct attempt *opening = opener_of(dossier)->attempts;

	return opening ? dossier->first->started - opening->started : 0;
}

static bool is_test_of_suite(const struct run *run, size_t position, int suite)
{
	return position < run->tests.len && run->tests.items[position]->suite == suite &&
	       run->tests.items[position]->scope == SCOPE_TEST;
}

/* Whether each rerun takes a whole command. The command itself is its suite's first test. */
static bool is_opaque(const struct run *run, const struct test *test)
{
	const struct suite *suite = &run->suites.items[test->suite];

	return suite->reruns_whole || (string_equals(suite->framework, "command") &&
				       !is_test_of_suite(run, (size_t)test->id - 1, test->suite));
}

static int enough_runs(const struct dossier *dossier, enum setting setting)
{
	if (dossier->opaque)
		return 1;
	if (dossier->first->ending == ENDING_TIMED_OUT || dossier->first->duration >= SLOW_SECONDS)
		return ENOUGH_WHEN_SLOW;
	/* Where the test never fails alone, those passes are evidence too. */
	if (setting != SETTING_ALONE && !dossier->trials[SETTING_ALONE].tally.failures)
		return ENOUGH_IN_A_SETTING;
	return FIRST_LOOK;
}

static bool could_explain(const struct dossier *dossier, enum setting setting)
{
	if (dossier->opaque || tally_is_steady(dossier->trials[SETTING_ALONE].tally))
		return false;
	return setting == SETTING_COLD || dossier_has_predecessors(dossier);
}

/* A flaky test fails in any setting now and then, so one failure there proves nothing. */
static enum suspicion weigh_suspicion(const struct dossier *dossier, enum setting setting)
{
	struct tally alone = dossier->trials[SETTING_ALONE].tally;
	struct tally there = dossier->trials[setting].tally;

	if (!could_explain(dossier, setting))
		return SUSPICION_CLEARED;
	if (!there.failures)
		return there.runs ? SUSPICION_CLEARED : SUSPICION_OPEN;
	if (alone.failures ? rate_is_far_higher(there, alone) : rate_is_higher(there, alone))
		return SUSPICION_PROVED;
	if (!alone.failures && alone.runs >= enough_runs(dossier, SETTING_ALONE) &&
	    there.runs >= enough_runs(dossier, setting) && tally_is_steady(there))
		return SUSPICION_PROVED;
	if (alone.runs < SECOND_LOOK_HERE)
		return SUSPICION_OPEN;
	if (!alone.failures)
		return SUSPICION_PROVED;
	if (there.runs >= (tally_is_steady(there) ? MOST_IN_DOUBT : FIRST_LOOK))
		return SUSPICION_CLEARED;
	return tally_is_steady(there) || !rate_is_compatible(there, alone) ? SUSPICION_OPEN
									   : SUSPICION_CLEARED;
}

void dossier_read(struct dossier *dossier, const struct run *run, const struct test *test)
{
	*dossier = (struct dossier){
		.run = run,
		.test = test,
		.first = test_first_attempt(test),
		.opaque = is_opaque(run, test),
	};
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_REPLAY && attempt->side == SIDE_CHANGE &&
		    (!dossier->sequence || attempt->after.len > dossier->sequence->len))
			dossier->sequence = &attempt->after;
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		dossier->trials[setting] = dossier_trial(dossier, SIDE_CHANGE, setting);
	for (enum setting setting = SETTING_ORDERED; setting < SETTINGS; setting++) {
		dossier->suspicions[setting] = weigh_suspicion(dossier, setting);
		if (dossier->suspicions[setting] == SUSPICION_PROVED &&
		    dossier->setting == SETTING_ALONE)
			dossier->setting = setting;
	}
	dossier->enough = enough_runs(dossier, dossier->setting);
}
