/* The verdict of one failure, and what it costs to reach. */
#include "support/stage.h"
#include "support/unit.h"

#include "verdict/rates.h"

#define assert_verdict(stage, test, expected)                                                      \
	assert_string_equal(verdict_names[stage_judgement((stage), (test))->verdict], (expected))
#define assert_evidence(stage, test, part)                                                         \
	assert_contains(stage_judgement((stage), (test))->evidence, (part))

/* Fails at its side's rate, evenly spaced, so that the counts are exact. */
static struct act evenly(struct stage *stage, const struct request *request)
{
	double rate = stage->rates[request->conditions.tree];
	int runs = 0;

	EACH_ATTEMPT (attempt, stage->run->tests.items[request->test])
		runs += attempt->conditions.tree == request->conditions.tree &&
			attempt->purpose == request->purpose;
	if (request->purpose == PURPOSE_FIRST ||
	    (int)((runs + 1) * rate + 1e-6) > (int)(runs * rate + 1e-6))
		return fails(stage->variant ? KIND_HOST_CRASH : KIND_ASSERTION, "wrong");
	return passes();
}

static void init_at(struct stage *stage, double here, double trunk)
{
	stage_init(stage, 1, evenly);
	stage->rates[TREE_CHANGE] = here;
	stage->rates[TREE_TRUNK] = trunk;
}

static void the_exact_test_gives_known_values(void **state)
{
	assert_float_equal(rates_chance((struct tally){5, 5}, (struct tally){0, 5}), 1 / 252.0,
			   1e-7);
	assert_float_equal(rates_chance((struct tally){4, 30}, (struct tally){0, 50}),
			   27405 / 1581580.0, 1e-7);
	assert_float_equal(rates_chance((struct tally){3, 4}, (struct tally){1, 4}), 17 / 70.0,
			   1e-7);
	assert_float_equal(rates_chance((struct tally){0, 0}, (struct tally){0, 0}), 1, 1e-7);
}

static struct act passes_once_on_trunk(struct stage *stage, const struct request *request)
{
	bool first = request->conditions.tree == TREE_TRUNK;

	EACH_ATTEMPT (attempt, stage->run->tests.items[request->test])
		first &= attempt->conditions.tree != TREE_TRUNK;
	return first ? passes() : fails(KIND_ASSERTION, "wrong");
}

static void a_trunk_that_passes_only_at_first_is_not_flaky(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, passes_once_on_trunk);
	stage_play(&stage);
	assert_verdict(&stage, 0, "uncompared");
	assert_evidence(&stage, 0, "trunk may fail only by");
	stage_release(&stage);
}

static void live_runs_give_each_verdict(void **state)
{
	static const struct {
		double here, trunk;
		bool severe;
		const char *verdict, *evidence;
	} rows[] = {
		{1, 0, false, "new", "failed 5 of 5 runs here, 0 of 5 on trunk"},
		{1, 1, false, "broken-on-trunk", "failed 5 of 5 runs here, 5 of 5 on trunk"},
		{1, 0.5, false, "new", "2 of 5 on trunk"},
		{0.3, 0, false, "new-flaky", "failed 9 of 30 runs here, 0 of 50 on trunk"},
		{0.3, 0.3, false, "flaky", "failed 9 of 30 runs here"},
		{0, 0, false, "flaky", "failed once, then 0 of 30 runs here, 0 of 50 on trunk"},
		{0.1, 0, false, "new-flaky", "failed 6 of 60 runs here, 0 of "},
		{0, 0, true, "new-flaky", "excused only when trunk shows it too"},
		{0.1, 0.1, true, "flaky", "failed 3 of 30 runs here"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;

		init_at(&stage, rows[i].here, rows[i].trunk);
		stage.variant = rows[i].severe;
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_evidence(&stage, 0, rows[i].evidence);
		stage_release(&stage);
	}
}

static void history_decides_before_trunk_is_run(void **state)
{
	static const struct {
		double here;
		int runs, failures, ancestors, ancestor_failures;
		const char *verdict;
	} rows[] = {
		{1, 1, 0, 0, 0, "new"},          {1, 1, 1, 0, 0, "broken-on-trunk"},
		{0.3, 1, 0, 60, 0, "new-flaky"}, {0.3, 1, 0, 90, 25, "flaky"},
		{0.3, 0, 0, 90, 25, "flaky"},    {0.3, 31, 10, 0, 0, "flaky"},
		{0, 1, 0, 60, 0, "flaky"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;
		struct trunk_evidence *evidence;

		init_at(&stage, rows[i].here, 0);
		evidence = stage_record(&stage, 0, rows[i].runs, rows[i].failures,
					cause_of(KIND_ASSERTION, "wrong"));
		evidence->ancestor_attempts = rows[i].ancestors;
		evidence->failures.items->on_ancestors = rows[i].ancestor_failures;
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_evidence(&stage, 0, "from history");
		assert_int_equal(stage.by_side[TREE_TRUNK], 0);
		stage_release(&stage);
	}
}

static void ancestors_do_not_excuse_a_steady_failure(void **state)
{
	for (int recorded = 0; recorded < 2; recorded++) {
		struct stage stage;
		struct trunk_evidence *evidence;

		init_at(&stage, 1, 0);
		stage.resources.trunk = false;
		evidence = stage_record(&stage, 0, recorded, 0, cause_of(KIND_ASSERTION, "wrong"));
		evidence->ancestor_attempts = 100;
		evidence->failures.items->on_ancestors = 96;
		stage_play(&stage);
		assert_verdict(&stage, 0, recorded ? "new" : "uncompared");
		stage_release(&stage);
	}
}

static void too_little_of_trunk_costs_few_reruns_and_blocks(void **state)
{
	for (int recorded = 0; recorded < 2; recorded++) {
		struct stage stage;

		init_at(&stage, 0.3, 0);
		stage.resources.trunk = false;
		stage_record(&stage, 0, recorded, 0, NULL);
		stage_play(&stage);
		assert_verdict(&stage, 0, "uncompared");
		assert_int_equal(stage.by_purpose[PURPOSE_CONFIRM], FIRST_LOOK);
		stage_release(&stage);
	}
}

static void a_spent_budget_blocks_and_says_what_it_left_out(void **state)
{
	struct stage stage;

	init_at(&stage, 0, 0);
	stage.budget = 20;
	stage_play(&stage);
	assert_verdict(&stage, 0, "uncompared");
	assert_clue(&stage, 0, "the time budget left out unchanged reruns");
	/* A resumed run goes on from the journal. */
	stage.budget = -1;
	stage_triage(&stage);
	assert_verdict(&stage, 0, "flaky");
	assert_int_equal(stage.by_purpose[PURPOSE_CONFIRM], SECOND_LOOK_HERE + SECOND_LOOK_TRUNK);
	stage_release(&stage);
}

enum difference_script {
	OTHER_MESSAGE,
	NOT_FINITE,
	TENFOLD,
	EXTRA_CHECK,
	SECOND_CAUSE,
	VAGUE,
	HANGS
};

static struct act differently(struct stage *stage, const struct request *request)
{
	bool here = request->conditions.tree == TREE_CHANGE;
	bool other =
		here && (stage->variant == OTHER_MESSAGE || stage->variant == HANGS ||
			 (stage->variant == SECOND_CAUSE && request->purpose == PURPOSE_CONFIRM &&
			  stage->by_purpose[PURPOSE_CONFIRM] == 2));
	struct act act = fails(stage->variant == HANGS ? KIND_TIMEOUT : KIND_NUMERIC_MISMATCH,
			       other ? "other" : "wrong");

	act.cause->vague = stage->variant == VAGUE;
	act.cause->marks.items->not_finite = here && stage->variant == NOT_FINITE;
	act.cause->marks.items->magnitude = here && stage->variant == TENFOLD ? 20 : 1;
	if (here && stage->variant == EXTRA_CHECK)
		VEC_PUSH(&act.cause->marks, (struct failure_mark){.signature = xstrdup("extra")});
	return act;
}

static void only_the_same_failure_is_excused(void **state)
{
	for (int variant = OTHER_MESSAGE; variant <= HANGS; variant++) {
		struct stage stage;

		stage_init(&stage, 1, differently);
		stage.variant = variant;
		stage_play(&stage);
		assert_verdict(&stage, 0, variant >= VAGUE ? "uncompared" : "new");
		assert_in_range(stage.reruns, 1,
				variant == HANGS          ? 4
				: variant == SECOND_CAUSE ? 36
							  : 11);
		stage_release(&stage);
	}
}

static struct act with_trunk_ending(struct stage *stage, const struct request *request)
{
	if (request->conditions.tree == TREE_TRUNK)
		return (struct act){.ending = (enum ending)stage->variant};
	return stage->reruns && stage->rates[0] < 1 ? passes() : fails(KIND_ASSERTION, "wrong");
}

static void trunk_may_lack_or_skip_the_test_or_be_unusable(void **state)
{
	static const struct {
		enum ending ending;
		double here;
		const char *verdict, *evidence;
	} rows[] = {
		{ENDING_ABSENT, 1, "new", "it does not exist on trunk"},
		{ENDING_ABSENT, 0, "new-flaky", "it does not exist on trunk"},
		{ENDING_SKIPPED, 1, "new", "it is skipped on trunk"},
		{ENDING_UNUSABLE, 1, "uncompared", "not compared with trunk"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;

		stage_init(&stage, 1, with_trunk_ending);
		stage.variant = (int)rows[i].ending;
		stage.rates[0] = rows[i].here;
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_evidence(&stage, 0, rows[i].evidence);
		assert_in_range(stage.by_side[TREE_TRUNK], 1, 2);
		stage_release(&stage);
	}
}

/* The last test fails after t7, or in variant 1 after both t7 and t30. */
static struct act polluted(struct stage *stage, const struct request *request)
{
	if (request->test == 39 && comes_after(request, 7) &&
	    stage->rates[request->conditions.tree] > 0 &&
	    (stage->variant != 1 || comes_after(request, 30)))
		return fails(stage->variant == 2 ? KIND_ILLEGAL_ACCESS : KIND_ASSERTION, "wrong");
	return passes();
}

static void init_polluted(struct stage *stage, int variant, bool on_trunk_too)
{
	stage_init(stage, 40, polluted);
	stage->variant = variant;
	stage->rates[TREE_CHANGE] = 1;
	stage->rates[TREE_TRUNK] = on_trunk_too;
}

static void a_polluted_test_is_not_flaky(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct stage stage;
		const struct judgement *judgement;

		init_polluted(&stage, i % 2, i / 2);
		stage_play(&stage);
		judgement = stage_judgement(&stage, 39);
		assert_verdict(&stage, 39, i / 2 ? "broken-on-trunk" : "new");
		assert_int_equal(judgement->polluted_by.len, 1 + i % 2);
		assert_string_equal(judgement->polluted_by.items[0], "t7");
		assert_int_equal(judgement->after.len, 1 + i % 2);
		assert_int_equal(stage.by_purpose[PURPOSE_CONFIRM] <= 2 * FIRST_LOOK, true);
		stage_release(&stage);
	}
}

/* t1 always fails, in another form after t0; on trunk that form needs variant 1. */
static struct act two_forms(struct stage *stage, const struct request *request)
{
	bool other = comes_after(request, 0) &&
		     (request->conditions.tree == TREE_CHANGE || stage->variant);

	return request->test ? fails(KIND_EXCEPTION, other ? "in the pool" : "alone") : passes();
}

static void the_form_of_the_first_failure_is_sought_in_trunks_order(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		struct stage stage;

		stage_init(&stage, 2, two_forms);
		stage.variant = variant;
		stage_play(&stage);
		assert_verdict(&stage, 1, variant ? "broken-on-trunk" : "new");
		stage_release(&stage);
	}
}

static void no_budget_makes_a_polluted_test_pass(void **state)
{
	for (int budget = 0; budget < 30; budget++) {
		struct stage stage;
		const struct judgement *judgement;

		init_polluted(&stage, 0, true);
		stage.budget = budget;
		stage_play(&stage);
		judgement = stage_judgement(&stage, 39);
		assert_true(verdict_blocks(judgement->verdict) || judgement->polluted_by.len == 1);
		stage_release(&stage);
	}
}

static void an_unfenced_fault_goes_to_the_test_that_left_it(void **state)
{
	struct stage stage;

	init_polluted(&stage, 2, false);
	stage.unfenced = true;
	stage.budget = 3;
	stage_play(&stage);
	assert_verdict(&stage, 39, "uncompared");
	stage.budget = -1;
	stage_triage(&stage);
	assert_int_equal(stage.run->tests.items[39]->status, STATUS_PASSED);
	assert_verdict(&stage, 7, "new");
	assert_int_equal(stage_judgement(&stage, 7)->cause->kind, KIND_ILLEGAL_ACCESS);
	assert_clue(&stage, 7, "surfaced in `t39`");
	stage_release(&stage);
}

/* Variant 0 fails with a cold cache, variant 1 in a process that is not a fork. */
static struct act when_cold(struct stage *stage, const struct request *request)
{
	bool cold = stage->variant ? request->conditions.start == START_COLD &&
					     request->purpose == PURPOSE_CONFIRM
				   : request->conditions.method.switches & SWITCH_NO_CACHE;

	if (request->conditions.tree == TREE_CHANGE && (cold || request->purpose == PURPOSE_FIRST))
		return fails(KIND_COMPILE_ERROR, "wrong");
	return passes();
}

static void a_failure_that_needs_a_cold_cache_or_start_blocks(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		struct stage stage;

		stage_init(&stage, 1, when_cold);
		stage.variant = variant;
		stage_play(&stage);
		assert_verdict(&stage, 0, variant ? "new-flaky" : "new");
		if (!variant) {
			assert_evidence(&stage, 0, "3 of 3 runs here with cold caches, 0 of 3");
			assert_int_equal(stage_judgement(&stage, 0)->method.switches,
					 SWITCH_NO_CACHE);
		}
		stage_release(&stage);
	}
}

static void each_side_has_a_cold_start(void **state)
{
	struct stage stage;
	int cold[2] = {0};

	init_at(&stage, 1, 0);
	stage.resources.workers = 8;
	stage_play(&stage);
	EACH_ATTEMPT (attempt, stage.run->tests.items[0])
		cold[attempt->conditions.tree] += attempt->conditions.start == START_COLD;
	assert_int_equal(cold[TREE_CHANGE], 1);
	assert_int_equal(cold[TREE_TRUNK], 1);
	assert_true(stage.most_at_once > 4);
	stage_release(&stage);
}

static void only_an_active_quarantine_excuses(void **state)
{
	for (enum quarantine_state entry = QUARANTINE_ACTIVE; entry <= QUARANTINE_ADDED; entry++) {
		struct stage stage;

		init_at(&stage, 1, 0);
		VEC_PUSH(&stage.run->facts.quarantine,
			 (struct quarantine_entry){.test = xstrdup("t*"),
						   .reason = xstrdup("driver bug"),
						   .state = entry});
		stage_play(&stage);
		assert_verdict(&stage, 0, entry == QUARANTINE_ACTIVE ? "unstable" : "new");
		if (entry == QUARANTINE_ACTIVE)
			assert_evidence(&stage, 0, "quarantined: driver bug");
		else
			assert_clue(&stage, 0,
				    entry == QUARANTINE_ADDED ? "this change adds" : "expired");
		stage_release(&stage);
	}
}

static void a_quarantine_does_not_cover_a_steady_crash_that_trunk_lacks(void **state)
{
	static const struct {
		double here, trunk;
		bool live;
		const char *verdict;
	} rows[] = {
		{1, 0, true, "new"},
		{1, 0, false, "unstable"},
		{1, 0.4, true, "unstable"},
		{0.5, 0, true, "unstable"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;

		init_at(&stage, rows[i].here, rows[i].trunk);
		stage.variant = true;
		stage.resources.trunk = rows[i].live;
		VEC_PUSH(&stage.run->facts.quarantine, (struct quarantine_entry){0});
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_in_range(stage.reruns, 1, 11);
		stage_release(&stage);
	}
}

/* The variant has a bit for each tree whose failures are forgiven. */
static struct act forgiven(struct stage *stage, const struct request *request)
{
	struct act act = evenly(stage, request);

	if (act.cause && stage->variant & 1 << request->conditions.tree)
		act.signs = SIGN_FORGIVEN;
	return act;
}

static void a_forgiven_failure_blocks_only_when_steady_and_new(void **state)
{
	static const struct {
		double here, trunk;
		int trees;
		const char *verdict;
	} rows[] = {
		{1, 0, 3, "new"},     {1, 1, 3, "broken-on-trunk"},   {0.8, 0, 3, "flaky"},
		{1, 0.2, 3, "flaky"}, {1, 1, 1 << TREE_TRUNK, "new"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;

		init_at(&stage, rows[i].here, rows[i].trunk);
		stage.script = forgiven;
		stage.variant = rows[i].trees;
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_in_range(stage.reruns, 1, 15);
		stage_release(&stage);
	}
}

static void a_flake_that_trunk_has_mended_excuses_nothing(void **state)
{
	static const struct {
		double trunk; /* negative when it cannot be run */
		const char *timeline, *verdict;
		int passes_alone;
	} rows[] = {
		{-1, "iip", "new-flaky", 50},
		{0, "iipp", "new-flaky"},
		{0.3, "iipp", "flaky"},
		{-1, "iipp", "flaky"},
		{-1, "iipppppppppppppppppppp", "new-flaky"},
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct stage stage;
		struct trunk_evidence *evidence;

		init_at(&stage, 0.3, rows[i].trunk);
		stage.resources.trunk = rows[i].trunk >= 0;
		evidence = stage_record(&stage, 0, 1, 0, cause_of(KIND_ASSERTION, "wrong"));
		evidence->timeline = xstrdup(rows[i].timeline);
		evidence->ancestor_attempts = 60 + (int)strlen(rows[i].timeline) - 3;
		evidence->failures.items->on_ancestors = 20;
		evidence->passes_alone = rows[i].passes_alone;
		stage_play(&stage);
		assert_verdict(&stage, 0, rows[i].verdict);
		assert_in_range(stage.by_side[TREE_TRUNK], 0, rows[i].trunk ? FIRST_LOOK : 50);
		stage_release(&stage);
	}
}

static struct act rarely_nan(struct stage *stage, const struct request *request)
{
	struct act act = evenly(stage, request);

	if (act.cause)
		act.cause->marks.items->not_finite = true;
	return act;
}

static void a_lone_failure_is_a_flake_only_if_its_rerun_was_watched(void **state)
{
	struct stage stage;

	init_at(&stage, 0, 0);
	stage_play(&stage);
	assert_verdict(&stage, 0, "flaky");
	for (struct attempt *each = stage.run->tests.items[0]->attempts; each; each = each->next)
		if (each->purpose == PURPOSE_COLD_CACHE)
			attempt_details(each)->unwatched = xstrdup("no ptrace");
	judge_run(stage.run);
	assert_verdict(&stage, 0, "uncompared");
	assert_evidence(&stage, 0, "could not be watched for files that this run made (no ptrace)");
	stage_release(&stage);
}

static void a_rare_nan_is_excused_only_if_trunk_shows_it(void **state)
{
	for (int shown = 0; shown < 2; shown++) {
		struct stage stage;

		init_at(&stage, 0, shown * 0.05);
		stage.script = rarely_nan;
		stage_play(&stage);
		assert_verdict(&stage, 0, shown ? "flaky" : "new-flaky");
		stage_release(&stage);
	}
}

/* Always fails, in one of three ways; trunk shows the third late. */
static struct act three_ways(struct stage *stage, const struct request *request)
{
	int tree = request->conditions.tree, runs = stage->by_side[tree];

	return fails(KIND_EXCEPTION,
		     ((const char *[]){"a", "b", "c"})[runs % (tree && runs < 8 ? 2 : 3)]);
}

static void every_failure_counts_whichever_form_it_takes(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, three_ways);
	stage_play(&stage);
	assert_verdict(&stage, 0, "broken-on-trunk");
	assert_evidence(&stage, 0, "failed 5 of 5 runs here, 9 of 9 on trunk");
	stage_release(&stage);
}

/* A rank that has failed aborts on its way out, once in ten runs. */
static struct act sometimes_aborts_too(struct stage *stage, const struct request *request)
{
	int tree = request->conditions.tree;
	struct act act = fails(KIND_ASSERTION, "wrong");

	if (stage->by_side[tree] % 10 == (tree == TREE_TRUNK ? 9 : 2))
		VEC_PUSH(&act.cause->marks, (struct failure_mark){.signature = xstrdup("abort")});
	return act;
}

static void a_rare_further_failure_is_looked_for_on_trunk(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, sometimes_aborts_too);
	stage.budget = 11;
	stage_play(&stage);
	assert_verdict(&stage, 0, "uncompared");
	stage.budget = -1;
	stage_triage(&stage);
	assert_verdict(&stage, 0, "broken-on-trunk");
	stage_release(&stage);
}

/* In the first run and most of trunk's, ranks print at once, which makes a second failure of the
 * same words. */
static struct act garbled_at_first(struct stage *stage, const struct request *request)
{
	int tree = request->conditions.tree;
	struct act act = fails(KIND_ASSERTION, "wrong");

	strvec_push(&act.cause->marks.items->texts, "wrong");
	if (tree == TREE_TRUNK ? stage->by_side[tree] != 2 : request->purpose == PURPOSE_FIRST) {
		VEC_PUSH(&act.cause->marks,
			 (struct failure_mark){.signature = xstrdup("frameless")});
		strvec_push(&VEC_LAST(&act.cause->marks)->texts,
			    stage->variant && tree == TREE_CHANGE ? "wrwrongong" : "wrong\n  ^^^");
		act.cause->garbled = true;
	}
	return act;
}

static void garbled_tracebacks_blame_nobody(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		struct stage stage;

		stage_init(&stage, 1, garbled_at_first);
		stage.variant = variant;
		stage_play(&stage);
		assert_verdict(&stage, 0, variant ? "uncompared" : "broken-on-trunk");
		stage_release(&stage);
	}
}

/* t2 skips unless t0 has run. */
static struct act dependent(struct stage *stage, const struct request *request)
{
	if (request->test == 2 && !comes_after(request, 0))
		return (struct act){.ending = ENDING_SKIPPED};
	return request->test == 2 && stage->rates[request->conditions.tree] > 0
		       ? fails(KIND_ASSERTION, "wrong")
		       : passes();
}

/* In one of as many functions as its side's rate says. Variant 1 has other functions here. */
static struct act crashes_anywhere(struct stage *stage, const struct request *request)
{
	int tree = request->conditions.tree, left = (int)stage->rates[tree];
	char place[32];

	while (left > 1 && !stage_chance(stage, 1.0 / left))
		left--;
	snprintf(place, sizeof(place), "in function %d of %d", left, stage->variant ? tree : 0);
	return (struct act){cause_of(KIND_HOST_CRASH, place), ENDING_CRASHED};
}

static void a_crash_whose_place_varies_on_both_sides_is_not_new(void **state)
{
	static const struct {
		int here, trunk, other;
		int least_excused, most_excused, least_new, most_new; /* of 100 */
	} rows[] = {
		{3, 3, 0, 97, 100, 0, 2},   {12, 12, 0, 95, 100, 0, 2},
		{40, 40, 0, 80, 100, 0, 1}, {1000, 1000, 0, 0, 100, 0, 0},
		{1, 40, 1, 0, 0, 100, 100}, {1, 1000, 1, 0, 0, 100, 100},
		{3, 3, 1, 0, 0, 100, 100},  {40, 1, 1, 0, 0, 100, 100},
		{40, 40, 1, 0, 0, 0, 100},
	};

	for (size_t row = 0; row < sizeof(rows) / sizeof(*rows); row++) {
		int excused = 0, blamed = 0;

		for (int seed = 0; seed < 100; seed++) {
			struct stage stage;

			stage_init(&stage, 1, crashes_anywhere);
			stage.rates[TREE_CHANGE] = rows[row].here;
			stage.rates[TREE_TRUNK] = rows[row].trunk;
			stage.variant = rows[row].other;
			stage.random = (uint64_t)seed;
			stage_play(&stage);
			excused += stage_judgement(&stage, 0)->verdict == VERDICT_BROKEN_ON_TRUNK;
			blamed += stage_judgement(&stage, 0)->verdict == VERDICT_NEW;
			stage_release(&stage);
		}
		assert_in_range(excused, rows[row].least_excused, rows[row].most_excused);
		assert_in_range(blamed, rows[row].least_new, rows[row].most_new);
	}
}

/* As with random data, which each cold start draws anew. */
static struct act fails_by_its_draw(struct stage *stage, const struct request *request)
{
	double *bad_draws = &stage->rates[request->conditions.tree];
	bool is_cold = request->conditions.start == START_COLD && stage->reruns;

	if (comes_after(request, 0))
		return is_cold ? passes() : fails(KIND_ASSERTION, "in order");
	if (request->test == 0 || !is_cold || *bad_draws == 0)
		return passes();
	--*bad_draws;
	return fails(KIND_ASSERTION, "alone");
}

static void a_failure_in_another_setting_is_matched_with_trunks_there(void **state)
{
	for (int only_here = 0; only_here < 2; only_here++) {
		struct stage stage;

		stage_init(&stage, 2, fails_by_its_draw);
		stage.rates[TREE_CHANGE] = 1;
		stage.rates[TREE_TRUNK] = !only_here;
		stage_play(&stage);
		assert_int_equal(verdict_blocks(stage_judgement(&stage, 1)->verdict), only_here);
		stage_release(&stage);
	}
}

static void a_test_that_skips_alone_is_compared_after_its_predecessors(void **state)
{
	for (int on_trunk = 0; on_trunk < 2; on_trunk++) {
		struct stage stage;

		stage_init(&stage, 3, dependent);
		stage.rates[TREE_CHANGE] = 1;
		stage.rates[TREE_TRUNK] = on_trunk;
		stage_play(&stage);
		assert_verdict(&stage, 2, on_trunk ? "broken-on-trunk" : "new");
		assert_evidence(&stage, 2, "3 of 3 runs here after the same tests");
		assert_int_equal(stage_judgement(&stage, 2)->polluted_by.len, 0);
		stage_release(&stage);
	}
}

static void an_opaque_command_gets_one_rerun_of_each_kind(void **state)
{
	for (int i = 0; i < 3; i++) {
		struct stage stage;

		init_at(&stage, i > 0, i > 1);
		stage_give_gpu(&stage);
		stage.resources.workers = 4;
		string_replace(&stage.run->suites.items->framework, xstrdup("command"));
		stage_play(&stage);
		assert_verdict(&stage, 0,
			       ((const char *[]){"uncompared", "new", "broken-on-trunk"})[i]);
		assert_int_equal(stage.by_side[TREE_CHANGE], 2);
		assert_int_equal(stage.by_side[TREE_TRUNK], 1);
		stage_release(&stage);
	}
}

static void reruns_can_be_turned_off(void **state)
{
	struct stage stage;

	init_at(&stage, 1, 0);
	stage.run->facts.no_reruns = true;
	stage_record(&stage, 0, 1, 0, NULL);
	stage_play(&stage);
	assert_int_equal(stage.reruns, 0);
	assert_verdict(&stage, 0, "new");
	stage_release(&stage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_exact_test_gives_known_values),
		cmocka_unit_test(live_runs_give_each_verdict),
		cmocka_unit_test(a_trunk_that_passes_only_at_first_is_not_flaky),
		cmocka_unit_test(history_decides_before_trunk_is_run),
		cmocka_unit_test(ancestors_do_not_excuse_a_steady_failure),
		cmocka_unit_test(too_little_of_trunk_costs_few_reruns_and_blocks),
		cmocka_unit_test(a_spent_budget_blocks_and_says_what_it_left_out),
		cmocka_unit_test(only_the_same_failure_is_excused),
		cmocka_unit_test(trunk_may_lack_or_skip_the_test_or_be_unusable),
		cmocka_unit_test(a_polluted_test_is_not_flaky),
		cmocka_unit_test(the_form_of_the_first_failure_is_sought_in_trunks_order),
		cmocka_unit_test(no_budget_makes_a_polluted_test_pass),
		cmocka_unit_test(an_unfenced_fault_goes_to_the_test_that_left_it),
		cmocka_unit_test(a_failure_that_needs_a_cold_cache_or_start_blocks),
		cmocka_unit_test(each_side_has_a_cold_start),
		cmocka_unit_test(only_an_active_quarantine_excuses),
		cmocka_unit_test(a_quarantine_does_not_cover_a_steady_crash_that_trunk_lacks),
		cmocka_unit_test(a_forgiven_failure_blocks_only_when_steady_and_new),
		cmocka_unit_test(a_flake_that_trunk_has_mended_excuses_nothing),
		cmocka_unit_test(a_lone_failure_is_a_flake_only_if_its_rerun_was_watched),
		cmocka_unit_test(a_rare_nan_is_excused_only_if_trunk_shows_it),
		cmocka_unit_test(every_failure_counts_whichever_form_it_takes),
		cmocka_unit_test(garbled_tracebacks_blame_nobody),
		cmocka_unit_test(a_rare_further_failure_is_looked_for_on_trunk),
		cmocka_unit_test(a_crash_whose_place_varies_on_both_sides_is_not_new),
		cmocka_unit_test(a_failure_in_another_setting_is_matched_with_trunks_there),
		cmocka_unit_test(a_test_that_skips_alone_is_compared_after_its_predecessors),
		cmocka_unit_test(an_opaque_command_gets_one_rerun_of_each_kind),
		cmocka_unit_test(reruns_can_be_turned_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
