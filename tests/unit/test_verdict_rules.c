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
	bool other = here &&
		     (stage->variant == OTHER_MESSAGE || stage->variant == HANGS ||
		      (stage->variant == SECOND_CAUSE && stage->by_purpose[PURPOSE_CONFIRM] == 2));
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
		assert_in_range(stage.reruns, 1, variant == HANGS ? 4 : 11);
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
		cmocka_unit_test(an_opaque_command_gets_one_rerun_of_each_kind),
		cmocka_unit_test(reruns_can_be_turned_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
