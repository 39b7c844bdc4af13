/* Reruns that share a process or preloaded libraries: what they save, and when they are doubted. */
#include "support/stage.h"
#include "support/unit.h"

enum {
	TESTS = 10,
	MANY = 300
};

static void play(struct stage *stage, int tests, script_fn script)
{
	stage_init(stage, tests, script);
	stage->cost = (struct rerun_cost){.start = 3, .company = 1};
	stage_play(stage);
}

static bool on_trunk(const struct request *request)
{
	return request->conditions.tree == TREE_TRUNK;
}

static void assert_verdicts(const struct stage *stage, int from, int to, enum verdict verdict)
{
	for (int test = from; test < to; test++)
		assert_int_equal(stage_judgement(stage, test)->verdict, verdict);
}

static struct act all_new(struct stage *stage, const struct request *request)
{
	return on_trunk(request) ? passes() : fails(KIND_EXCEPTION, "wrong");
}

static struct act all_shared(struct stage *stage, const struct request *request)
{
	return fails(KIND_EXCEPTION, "wrong");
}

static void ten_failures_take_the_processes_of_one(void **state)
{
	struct stage stage;

	play(&stage, TESTS, all_new);
	assert_verdicts(&stage, 0, TESTS, VERDICT_NEW);
	assert_int_equal(stage_judgement(&stage, 7)->trunk.runs, 5);
	assert_int_equal(stage.processes, 9);
	stage_release(&stage);
	play(&stage, TESTS, all_shared);
	assert_verdicts(&stage, 0, TESTS, VERDICT_BROKEN_ON_TRUNK);
	assert_int_equal(stage.processes, 10);
	stage_release(&stage);
}

static struct act two_regressions_among_many(struct stage *stage, const struct request *request)
{
	if (on_trunk(request) && request->test == 40)
		return (struct act){.ending = ENDING_ABSENT};
	return on_trunk(request) && request->test == 70 ? passes() : all_shared(stage, request);
}

static void a_large_group_hides_no_regression(void **state)
{
	struct stage stage;

	play(&stage, MANY, two_regressions_among_many);
	for (int test = 0; test < MANY; test++)
		assert_verdicts(&stage, test, test + 1,
				test == 40 || test == 70 ? VERDICT_NEW : VERDICT_BROKEN_ON_TRUNK);
	assert_in_range(stage.processes, 0, 40);
	stage_release(&stage);
}

static struct act one_victim(struct stage *stage, const struct request *request)
{
	return request->test == 5 && !comes_after(request, 2) ? passes() : all_new(stage, request);
}

static void a_victim_is_isolated_and_its_polluter_named(void **state)
{
	struct stage stage;

	play(&stage, TESTS, one_victim);
	assert_verdicts(&stage, 0, TESTS, VERDICT_NEW);
	assert_string_equal(stage_judgement(&stage, 5)->polluted_by.items[0], "t2");
	stage_release(&stage);
}

static struct act cured_by_a_later_one(struct stage *stage, const struct request *request)
{
	return request->test == 5 && comes_after(request, 8) ? passes() : all_new(stage, request);
}

static void a_pass_in_company_is_no_flake(void **state)
{
	struct stage stage;

	play(&stage, TESTS, cured_by_a_later_one);
	assert_verdicts(&stage, 0, TESTS, VERDICT_NEW);
	assert_int_equal(stage_judgement(&stage, 5)->here.failures, 5);
	assert_int_equal(stage_judgement(&stage, 5)->here.runs, 5);
	stage_release(&stage);
}

static struct act spoiled_on_trunk(struct stage *stage, const struct request *request)
{
	return on_trunk(request) && request->test == 5 && !comes_after(request, 2)
		       ? passes()
		       : all_shared(stage, request);
}

static void a_test_that_trunk_only_spoils_is_not_excused(void **state)
{
	struct stage stage;

	play(&stage, TESTS, spoiled_on_trunk);
	assert_verdicts(&stage, 0, 5, VERDICT_BROKEN_ON_TRUNK);
	assert_verdicts(&stage, 5, 6, VERDICT_NEW);
	stage_release(&stage);
}

/* t1 sets up what t5 needs. Variants: the change breaks that; t5 fails anyway; it is a flake. */
static struct act needs_an_earlier_test(struct stage *stage, const struct request *request)
{
	bool set_up = comes_after(request, 1) && (on_trunk(request) || stage->variant);

	if (request->test < 3)
		return passes();
	if (request->test != 5 || !set_up || stage->variant == 1)
		return all_shared(stage, request);
	return request->purpose == PURPOSE_FIRST ? fails(KIND_EXCEPTION, "a hiccup") : passes();
}

static void a_test_that_fails_alone_anywhere_is_compared_in_order(void **state)
{
	static const enum verdict verdicts[] = {VERDICT_NEW, VERDICT_BROKEN_ON_TRUNK,
						VERDICT_FLAKY};
	struct stage stage;

	for (int variant = 0; variant < 3; variant++) {
		for (int shape = 0; shape < 3; shape++) {
			int tests = shape == 2 ? MANY : TESTS;

			stage_init(&stage, tests, needs_an_earlier_test);
			stage.variant = variant;
			stage.cost = (struct rerun_cost){.start = 3, .company = shape > 0};
			stage_play(&stage);
			assert_verdicts(&stage, 5, 6, verdicts[variant]);
			assert_verdicts(&stage, 6, tests, VERDICT_BROKEN_ON_TRUNK);
			stage_release(&stage);
		}
	}
}

/* t1 sets up the last test on trunk only. Variants: it passes then; fails further on; is skipped.
 */
static struct act set_up_only_on_trunk(struct stage *stage, const struct request *request)
{
	if (request->test < 3)
		return passes();
	if ((size_t)request->test + 1 < stage->run->tests.len || !on_trunk(request) ||
	    !comes_after(request, 1))
		return all_shared(stage, request);
	if (stage->variant == 2)
		return (struct act){.ending = ENDING_SKIPPED};
	return stage->variant ? fails(KIND_EXCEPTION, "later") : passes();
}

static void only_the_same_failure_in_order_excuses(void **state)
{
	enum {
		GROUP = 20
	};

	for (int round = 0; round < 12; round++) {
		struct stage stage;

		stage_init(&stage, GROUP, set_up_only_on_trunk);
		stage.variant = round % 3;
		stage.cost = (struct rerun_cost){.start = 3, .company = round / 3 % 2};
		for (int test = 0; round >= 6 && test < GROUP; test++)
			string_replace(&stage.run->tests.items[test]->name,
				       xasprintf("test_stage[%d]", test));
		stage_play(&stage);
		assert_verdicts(&stage, 3, GROUP - 1, VERDICT_BROKEN_ON_TRUNK);
		assert_verdicts(&stage, GROUP - 1, GROUP,
				stage.variant == 2 ? VERDICT_UNCOMPARED : VERDICT_NEW);
		stage_release(&stage);
	}
}

static void a_tainted_run_in_order_excuses_nothing(void **state)
{
	struct stage stage;

	play(&stage, TESTS, all_shared);
	for (struct attempt *each = stage.run->tests.items[4]->attempts; each; each = each->next)
		if (each->purpose == PURPOSE_REPLAY)
			each->details->inputs.watched = false;
	judge_run(stage.run);
	assert_verdicts(&stage, 4, 5, VERDICT_UNCOMPARED);
	assert_contains(stage_judgement(&stage, 4)->evidence, "proves nothing: it was not watched");
	stage_release(&stage);
}

static void play_cases(struct stage *stage, int tests, script_fn script, int variant)
{
	stage_init(stage, tests, script);
	stage->variant = variant;
	stage->cost = (struct rerun_cost){.start = 3, .company = 1};
	for (int test = 0; test < tests; test++)
		string_replace(&stage->run->tests.items[test]->name,
			       xasprintf("test_op[%d]", test));
	stage_play(stage);
}

/* Every third case, from the variant on. */
static struct act some_cases_are_wrong(struct stage *stage, const struct request *request)
{
	return request->test % 3 == stage->variant ? fails(KIND_NUMERIC_MISMATCH, "wrong")
						   : passes();
}

static void like_cases_of_one_test_cost_no_process_for_the_order(void **state)
{
	for (int tests = 18; tests <= MANY; tests += MANY - 18) {
		struct stage opening, late;

		play_cases(&opening, tests, some_cases_are_wrong, 0);
		play_cases(&late, tests, some_cases_are_wrong, 2);
		for (int test = 0; test < tests; test += 3) {
			assert_verdicts(&opening, test, test + 1, VERDICT_BROKEN_ON_TRUNK);
			assert_verdicts(&late, test + 2, test + 3, VERDICT_BROKEN_ON_TRUNK);
		}
		assert_contains(stage_judgement(&opening, 0)->evidence, "5 of 5 on trunk");
		assert_contains(stage_judgement(&late, 2)->evidence, "5 of 5 on trunk");
		assert_in_range(MAX(late.processes, opening.processes), 0, tests == MANY ? 15 : 14);
		stage_release(&opening);
		stage_release(&late);
	}
}

/* The variant's case passes, and on trunk so do all that run after it. */
static struct act a_case_warms_trunk(struct stage *stage, const struct request *request)
{
	return request->test == stage->variant ||
			       (on_trunk(request) && comes_after(request, stage->variant))
		       ? passes()
		       : fails(KIND_NUMERIC_MISMATCH, "wrong");
}

static void wrong_numbers_may_come_from_a_case_that_no_longer_sets_up(void **state)
{
	for (int warmer = 0; warmer < 3; warmer += 2) {
		for (int later = 1; later < 40; later *= 6) {
			struct stage stage;

			play_cases(&stage, warmer + 1 + later, a_case_warms_trunk, warmer);
			assert_verdicts(&stage, 0, warmer, VERDICT_BROKEN_ON_TRUNK);
			assert_verdicts(&stage, warmer + 1, warmer + 1 + later, VERDICT_NEW);
			stage_release(&stage);
		}
	}
}

/* t2 fails after t0, where caches are cold. Variants: it only had a hiccup; it is never reached. */
static struct act needs_order_and_cold(struct stage *stage, const struct request *request)
{
	bool cold = request->purpose == PURPOSE_COLD_CACHE;

	if (request->test != 2 || !comes_after(request, 0))
		return passes();
	if (cold && stage->variant == 2)
		return (struct act){.ending = ENDING_UNUSABLE};
	return (cold && !stage->variant) || request->purpose == PURPOSE_FIRST
		       ? all_new(stage, request)
		       : passes();
}

static void a_failure_that_needs_an_order_and_cold_caches_is_no_flake(void **state)
{
	for (int round = 0; round < 6; round++) {
		struct stage stage;
		bool hiccup = round % 3 == 1;

		stage_init(&stage, 3, needs_order_and_cold);
		stage.variant = round % 3;
		stage_first_pass(&stage);
		stage.run->tests.items[2]->attempts->started = round < 3 ? 1 : 600;
		stage_triage(&stage);
		assert_verdicts(&stage, 2, 3, hiccup ? VERDICT_FLAKY : VERDICT_UNCOMPARED);
		assert_int_equal(stage.by_purpose[PURPOSE_COLD_CACHE], hiccup ? 2 : 3);
		stage_release(&stage);
	}
}

/* The replay with warm caches leaves too little of the budget for another. */
static struct act slow_hiccup(struct stage *stage, const struct request *request)
{
	if (request->purpose == PURPOSE_REPLAY)
		stage->resources.seconds_left = 20;
	return request->test == 2 && request->purpose == PURPOSE_FIRST ? all_new(stage, request)
								       : passes();
}

static void only_the_default_budget_grows_for_a_cold_replay(void **state)
{
	for (int grows = 0; grows < 2; grows++) {
		struct stage stage;

		stage_init(&stage, 3, slow_hiccup);
		stage.resources.budget_may_grow = grows;
		stage_first_pass(&stage);
		stage.run->tests.items[2]->attempts->started = 100;
		stage_triage(&stage);
		assert_verdicts(&stage, 2, 3, grows ? VERDICT_FLAKY : VERDICT_UNCOMPARED);
		stage_release(&stage);
	}
}

/* t3 spoils t8 on trunk unless t4, which passes, comes between them. */
static struct act cured_by_a_passing_test(struct stage *stage, const struct request *request)
{
	bool spoiled = comes_after(request, 3) && !comes_after(request, 4);

	return request->test == 4 || (request->test == 8 && on_trunk(request) && !spoiled)
		       ? passes()
		       : all_shared(stage, request);
}

static void failures_that_spoil_only_without_the_rest_excuse_nothing(void **state)
{
	struct stage stage;

	play(&stage, MANY, cured_by_a_passing_test);
	assert_verdicts(&stage, 8, 9, VERDICT_NEW);
	assert_verdicts(&stage, 9, MANY, VERDICT_BROKEN_ON_TRUNK);
	stage_release(&stage);
}

static void another_sequence_excuses_nothing(void **state)
{
	struct stage stage;

	play(&stage, TESTS, all_shared);
	for (struct attempt *each = stage.run->tests.items[4]->attempts; each; each = each->next)
		if (each->conditions.tree == TREE_TRUNK)
			each->details->sequence += 1000;
	judge_run(stage.run);
	assert_verdicts(&stage, 4, 5, VERDICT_UNCOMPARED);
	stage_release(&stage);
}

static struct act needs_its_own_import(struct stage *stage, const struct request *request)
{
	return on_trunk(request) && request->conditions.start == START_COLD
		       ? passes()
		       : all_shared(stage, request);
}

static void preloading_that_breaks_trunk_excuses_nothing(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, needs_its_own_import);
	stage.preloads = true;
	stage_play(&stage);
	assert_verdicts(&stage, 0, 1, VERDICT_NEW);
	assert_int_equal(stage_judgement(&stage, 0)->trunk.failures, 0);
	stage_release(&stage);
}

static struct act distinct(struct stage *stage, const struct request *request)
{
	char message[] = {(char)('a' + request->test), 0};

	return on_trunk(request) ? passes() : fails(KIND_EXCEPTION, message);
}

static void a_short_budget_goes_round_before_it_goes_deep(void **state)
{
	struct stage stage;

	stage_init(&stage, TESTS, distinct);
	stage.budget = 2 * TESTS;
	stage_play(&stage);
	assert_verdicts(&stage, 0, TESTS, VERDICT_NEW);
	stage_release(&stage);
}

static void nothing_starts_that_cannot_finish(void **state)
{
	struct stage stage;

	stage_init(&stage, 1, all_new);
	stage.run->suites.items->reruns_whole = true;
	stage.duration = 45;
	stage.resources.seconds_left = 80;
	stage_play(&stage);
	assert_int_equal(stage.by_purpose[PURPOSE_CONFIRM], 0);
	assert_verdicts(&stage, 0, 1, VERDICT_UNCOMPARED);
	stage_release(&stage);
}

static struct act wrong_values(struct stage *stage, const struct request *request)
{
	struct act act = fails(KIND_ASSERTION, "wrong");
	int run = request->purpose == PURPOSE_FIRST ? 99 : stage->reruns;

	string_replace(&act.cause->message,
		       xasprintf("wrong: %d at 0x7f8ce3e9f5%02d", stage->variant ? run : 1, run));
	if (!on_trunk(request))
		return act;
	cause_free(act.cause);
	return passes();
}

static void a_slow_suite_gets_sanitizers_only_for_values_that_vary(void **state)
{
	for (int varies = 0; varies < 2; varies++) {
		struct stage stage;

		stage_init(&stage, 1, wrong_values);
		stage_give_gpu(&stage);
		stage.variant = varies;
		stage.cost.start = 10;
		stage.resources.frugal = true;
		stage_play(&stage);
		assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], varies ? 6 : 1);
		stage_release(&stage);
	}
}

static void sanitizers_leave_the_searches_their_time_unless_values_vary(void **state)
{
	for (int varies = 0; varies < 2; varies++) {
		struct stage stage;

		stage_init(&stage, 1, wrong_values);
		stage_give_gpu(&stage);
		stage.variant = varies;
		stage.resources.searches_wait = true;
		stage_play(&stage);
		assert_int_equal(stage.by_purpose[PURPOSE_DIAGNOSE], varies ? 6 : 1);
		stage_release(&stage);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ten_failures_take_the_processes_of_one),
		cmocka_unit_test(a_large_group_hides_no_regression),
		cmocka_unit_test(a_victim_is_isolated_and_its_polluter_named),
		cmocka_unit_test(a_pass_in_company_is_no_flake),
		cmocka_unit_test(a_test_that_trunk_only_spoils_is_not_excused),
		cmocka_unit_test(a_test_that_fails_alone_anywhere_is_compared_in_order),
		cmocka_unit_test(only_the_same_failure_in_order_excuses),
		cmocka_unit_test(a_tainted_run_in_order_excuses_nothing),
		cmocka_unit_test(like_cases_of_one_test_cost_no_process_for_the_order),
		cmocka_unit_test(wrong_numbers_may_come_from_a_case_that_no_longer_sets_up),
		cmocka_unit_test(a_failure_that_needs_an_order_and_cold_caches_is_no_flake),
		cmocka_unit_test(only_the_default_budget_grows_for_a_cold_replay),
		cmocka_unit_test(failures_that_spoil_only_without_the_rest_excuse_nothing),
		cmocka_unit_test(another_sequence_excuses_nothing),
		cmocka_unit_test(preloading_that_breaks_trunk_excuses_nothing),
		cmocka_unit_test(a_short_budget_goes_round_before_it_goes_deep),
		cmocka_unit_test(a_slow_suite_gets_sanitizers_only_for_values_that_vary),
		cmocka_unit_test(sanitizers_leave_the_searches_their_time_unless_values_vary),
		cmocka_unit_test(nothing_starts_that_cannot_finish),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
