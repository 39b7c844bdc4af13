#include "verdict/reruns.h"

#include "verdict/inputs.h"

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
		if (entry->state == state && test_is_covered(run, test, entry))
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

static bool is_cold_replay(const struct reruns *reruns, const struct attempt *attempt)
{
	return attempt->purpose == PURPOSE_COLD_CACHE && reruns->test->scope == SCOPE_TEST &&
	       attempt->conditions.after.len;
}

struct trial reruns_cold_replays(const struct reruns *reruns)
{
	struct trial trial = {0};

	EACH_ATTEMPT (attempt, reruns->test) {
		if (!is_cold_replay(reruns, attempt) || !attempt_stands(attempt))
			continue;
		if (attempt->ending == ENDING_PASSED || ending_is_failure(attempt->ending))
			trial.tally.runs++;
		else
			trial.voids++;
		trial.tally.failures += reruns_counts_failure(reruns, attempt) &&
					cause_same_site(attempt->cause, reruns->first->cause);
	}
	return trial;
}

bool reruns_holds(const struct reruns *reruns, const struct attempt *attempt, int tree,
		  enum setting setting)
{
	if (attempt->conditions.tree != tree || attempt->purpose != setting_purposes[setting] ||
	    !attempt_stands(attempt) ||
	    !methods_are_alike(attempt->conditions.method, setting_method(setting)) ||
	    !shortcuts_admit(&reruns->shortcuts, reruns->test, attempt))
		return false;
	if (setting == SETTING_COLD)
		return !is_cold_replay(reruns, attempt);
	/* Shorter sequences are steps of the search for polluters, or leave out other files. */
	return setting != SETTING_ORDERED ||
	       (reruns->sequence && !(attempt_shortcuts(attempt) & SHORTCUT_TOGETHER) &&
		(tree == TREE_TRUNK || attempt->conditions.after.len == reruns->sequence->len));
}

bool attempt_is_forgiven(const struct attempt *attempt)
{
	return ending_is_failure(attempt->ending) &&
	       attempt_native_ending(attempt) == ENDING_PASSED;
}

bool reruns_counts_failure(const struct reruns *reruns, const struct attempt *attempt)
{
	return ending_is_failure(attempt_evidence(attempt)) &&
	       (reruns->forgiven || !attempt_is_forgiven(attempt));
}

bool reruns_must_explain(const struct reruns *reruns, const struct attempt *attempt)
{
	return attempt == reruns->first ||
	       (reruns_counts_failure(reruns, attempt) &&
		((reruns_holds(reruns, attempt, TREE_CHANGE, SETTING_ALONE) &&
		  !reruns->needs_order) ||
		 reruns_holds(reruns, attempt, TREE_CHANGE, SETTING_ORDERED) ||
		 reruns_holds(reruns, attempt, TREE_CHANGE, reruns->setting)));
}

bool reruns_vary(const struct reruns *reruns)
{
	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_must_explain(reruns, attempt) &&
		    !cause_same_site(attempt->cause, reruns->first->cause))
			return true;
	return false;
}

struct trial reruns_trial(const struct reruns *reruns, int tree, enum setting setting)
{
	struct trial trial = {0};

	EACH_ATTEMPT (attempt, reruns->test) {
		struct tally one = {0, 1};

		if (!reruns_holds(reruns, attempt, tree, setting))
			continue;
		if (attempt->ending != ENDING_PASSED &&
		    !ending_is_failure(attempt_evidence(attempt))) {
			trial.voids++;
			trial.last_void = attempt;
			continue;
		}
		one.failures = reruns_counts_failure(reruns, attempt);
		trial.tally = tally_sum(trial.tally, one);
		if (attempt->conditions.start == START_COLD)
			trial.cold_starts = tally_sum(trial.cold_starts, one);
		trial.of_other_kind +=
			one.failures && attempt->cause->kind != reruns->first->cause->kind;
		trial.together += (attempt_shortcuts(attempt) & SHORTCUT_TOGETHER) != 0;
		trial.timeouts += attempt->ending == ENDING_TIMED_OUT;
	}
	return trial;
}

struct tally reruns_here(const struct reruns *reruns)
{
	return reruns->trials[reruns->setting].tally;
}

/* Libraries set themselves up on first use, but so may any code that the change edits. */
static bool may_have_helped(const struct test *test, const struct attempt_details *rerun)
{
	return rerun->unwatched || (rerun->leftover && !(rerun->only_a_mark && test->evidence &&
							 test->evidence->only_prose_edited));
}

struct tally reruns_clean(const struct reruns *reruns)
{
	struct tally tally = {0};

	EACH_ATTEMPT (attempt, reruns->test) {
		if (attempt->purpose != PURPOSE_CLEAN || !attempt_stands(attempt))
			continue;
		tally.runs++;
		tally.failures += attempt->ending != ENDING_PASSED;
	}
	return tally;
}

const struct attempt_details *reruns_leftover(const struct reruns *reruns)
{
	const struct attempt_details *doubtful = NULL;
	struct tally clean = reruns_clean(reruns);

	if (reruns_here(reruns).failures)
		return NULL;
	EACH_ATTEMPT (attempt, reruns->test) {
		if (!attempt->details || !may_have_helped(reruns->test, attempt->details))
			continue;
		if (!attempt->details->doubtful || attempt->details->unwatched)
			return attempt->details;
		doubtful = attempt->details;
	}
	return clean.failures == clean.runs ? doubtful : NULL;
}

bool reruns_exhausted(const struct reruns *reruns, const struct trial *trial, int tree)
{
	return (tree == TREE_CHANGE && reruns->run->facts.no_reruns) ||
	       (reruns->opaque && trial->tally.runs + trial->voids > 0) ||
	       trial->voids >= MOST_VOIDS || trial->timeouts >= MOST_TIMEOUTS;
}

const struct test *test_opener(const struct run *run, const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);
	const struct intvec *order = &first->conditions.after;
	size_t process = (size_t)first->process;

	if (!order->len && process > 0 && process < run->first_attempts.len)
		order = &run->first_attempts.items[process];
	return order->len ? run->tests.items[order->items[0]] : test;
}

/* The reruns of an entry outside any test already come after its predecessors. */
bool reruns_has_predecessors(const struct reruns *reruns)
{
	return reruns->test->scope == SCOPE_TEST &&
	       test_opener(reruns->run, reruns->test) != reruns->test;
}

bool test_follows_other_tests(const struct run *run, const struct test *test)
{
	return strncmp(test->name, test_opener(run, test)->name, strcspn(test->name, "[") + 1) != 0;
}

double test_replay_cost(const struct run *run, const struct test *test)
{
	const struct attempt *opening = test_opener(run, test)->attempts;

	return opening ? test_first_attempt(test)->started - opening->started : 0;
}

bool attempt_is_replay_on_trunk(const struct attempt *attempt)
{
	return attempt->conditions.tree == TREE_TRUNK && attempt->purpose == PURPOSE_REPLAY &&
	       attempt_stands(attempt);
}

static bool fails_so_alone_on_trunk(const struct reruns *reruns, const struct cause *cause)
{
	EACH_ATTEMPT (attempt, reruns->test)
		if (reruns_holds(reruns, attempt, TREE_TRUNK, SETTING_ALONE) &&
		    reruns_counts_failure(reruns, attempt) &&
		    cause_same_site(attempt->cause, cause))
			return true;
	return false;
}

/* After the earlier tests, trunk gets past the place where the change failed. */
static bool gets_further(const struct reruns *reruns, const struct attempt *replay)
{
	if (!ending_is_failure(replay->ending) ||
	    (attempt_is_forgiven(replay) && !reruns->forgiven))
		return attempt_native_ending(replay) == ENDING_PASSED;
	return reruns_counts_failure(reruns, replay) &&
	       !fails_so_alone_on_trunk(reruns, replay->cause) &&
	       fails_so_alone_on_trunk(reruns, reruns->first->cause);
}

static bool needs_order(const struct reruns *reruns)
{
	struct tally there;
	bool further = false;

	EACH_ATTEMPT (attempt, reruns->test)
		further |= attempt_is_replay_on_trunk(attempt) && gets_further(reruns, attempt);
	if (!further || !tally_is_steady(reruns->trials[SETTING_ALONE].tally))
		return false;
	there = reruns_trial(reruns, TREE_TRUNK, SETTING_ALONE).tally;
	return there.runs >= ENOUGH_WHEN_SLOW && tally_is_steady(there);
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

static int enough_runs(const struct reruns *reruns, enum setting setting)
{
	if (reruns->opaque)
		return 1;
	if (reruns->first->ending == ENDING_TIMED_OUT || reruns->first->duration >= SLOW_SECONDS)
		return ENOUGH_WHEN_SLOW;
	/* What the test does alone, if that is steady, is evidence too. */
	if (setting != SETTING_ALONE &&
	    (reruns->needs_order || !reruns->trials[SETTING_ALONE].tally.failures))
		return ENOUGH_IN_A_SETTING;
	return FIRST_LOOK;
}

static bool could_explain(const struct reruns *reruns, enum setting setting)
{
	if (reruns->opaque || tally_is_steady(reruns->trials[SETTING_ALONE].tally))
		return false;
	return setting == SETTING_COLD || reruns_has_predecessors(reruns);
}

/* A flaky test fails in any setting now and then, so one failure there proves nothing. */
static enum suspicion weigh_suspicion(const struct reruns *reruns, enum setting setting)
{
	struct tally alone = reruns->trials[SETTING_ALONE].tally;
	struct tally there = reruns->trials[setting].tally;

	if (setting == SETTING_ORDERED && (reruns->skips_alone || reruns->needs_order) &&
	    reruns_has_predecessors(reruns))
		return there.runs ? SUSPICION_PROVED : SUSPICION_OPEN;
	if (!could_explain(reruns, setting))
		return SUSPICION_CLEARED;
	/* With caches off, another kind of error than the first may be the switch's own doing. */
	if (setting == SETTING_COLD)
		there.failures -= reruns->trials[setting].of_other_kind;
	if (!there.failures)
		return there.runs ? SUSPICION_CLEARED : SUSPICION_OPEN;
	if (alone.failures ? rate_is_far_higher(there, alone) : rate_is_higher(there, alone))
		return SUSPICION_PROVED;
	if (!alone.failures && alone.runs >= enough_runs(reruns, SETTING_ALONE) &&
	    there.runs >= enough_runs(reruns, setting) && tally_is_steady(there))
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

void reruns_read(struct reruns *reruns, const struct run *run, const struct test *test)
{
	const struct trial *alone = &reruns->trials[SETTING_ALONE];

	*reruns = (struct reruns){
		.run = run,
		.test = test,
		.first = test_first_attempt(test),
		.opaque = is_opaque(run, test),
	};
	shortcuts_read(&reruns->shortcuts, run, test);
	reruns->forgiven = attempt_is_forgiven(reruns->first);
	reruns->dropped = run->suites.items[test->suite].fate == SUITE_STATUS_DROPPED;
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_REPLAY && attempt->conditions.tree == TREE_CHANGE &&
		    (!reruns->sequence || attempt->conditions.after.len > reruns->sequence->len))
			reruns->sequence = &attempt->conditions.after;
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		reruns->trials[setting] = reruns_trial(reruns, TREE_CHANGE, setting);
	reruns->skips_alone = !alone->tally.runs && alone->last_void &&
			      alone->last_void->ending == ENDING_SKIPPED;
	reruns->needs_order = needs_order(reruns);
	for (enum setting setting = SETTING_ORDERED; setting < SETTINGS; setting++) {
		reruns->suspicions[setting] = weigh_suspicion(reruns, setting);
		if (reruns->suspicions[setting] == SUSPICION_PROVED &&
		    reruns->setting == SETTING_ALONE)
			reruns->setting = setting;
	}
	reruns->enough = enough_runs(reruns, reruns->setting);
}
