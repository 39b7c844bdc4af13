/* The plan against a fake executor. */
#include "schedule/follow_up.h"
#include "support/fake_executor.h"
#include "support/unit.h"
#include "verdict/judge.h"

static const struct test *test_of(const struct fake *fake, int test)
{
	return fake->run->tests.items[test];
}

static enum verdict verdict_of(const struct fake *fake, int test)
{
	assert_non_null(test_of(fake, test)->judgement);
	return test_of(fake, test)->judgement->verdict;
}

static int count_status(const struct fake *fake, enum status status)
{
	int count = 0;

	VEC_EACH (test, &fake->run->tests)
		count += (*test)->status == status;
	return count;
}

static int count_first_attempts(const struct test *test)
{
	int count = 0;

	EACH_ATTEMPT (attempt, test)
		count += attempt->purpose == PURPOSE_FIRST && !attempt->displaced &&
			 attempt->ending != ENDING_UNFINISHED;
	return count;
}

/* t2 is broken on trunk too; t5 only here, unless the variant is 1. */
static struct fate two_failures(struct fake *fake, const struct order *order, int test)
{
	bool here = order->conditions.tree == TREE_CHANGE;

	return (struct fate){test == 2 || (test == 5 && here && fake->variant != 1) ? KIND_ASSERTION
										    : KIND_NONE};
}

static void a_green_run_builds_nothing_and_keeps_to_its_slots(void **state)
{
	for (int fed = 0; fed < 2; fed++) {
		struct fake fake;

		fake_init(&fake, 2, 2, fed);
		fake.script = two_failures;
		fake_play_all(&fake);
		assert_int_equal(count_status(&fake, STATUS_PASSED), 2);
		assert_int_equal(fake.run->attempt_count, 2);
		assert_int_equal(fake.orders[ORDER_BUILD], 0);
		assert_int_equal(fake.most_at_once, 2);
		fake_release(&fake);
	}
}

static void trunk_is_built_once_and_only_a_parallel_suite_runs_meanwhile(void **state)
{
	for (int jobs = 1; jobs <= 3; jobs += 2) {
		struct fake fake;

		fake_init(&fake, 8, jobs, true);
		fake.script = two_failures;
		fake_play_all(&fake);
		assert_int_equal(verdict_of(&fake, 2), VERDICT_BROKEN_ON_TRUNK);
		assert_int_equal(verdict_of(&fake, 5), VERDICT_NEW);
		assert_int_equal(fake.orders[ORDER_BUILD], 1);
		assert_int_equal(fake.orders[ORDER_LIST], 2);
		assert_int_equal(fake.most_at_once, jobs);
		assert_int_equal(fake.runs_during_build > 0, jobs > 1);
		fake_release(&fake);
	}
}

static void with_cores_to_spare_trunk_is_built_at_the_first_failure(void **state)
{
	struct fake fake;

	fake_init(&fake, 8, 1, true);
	fake.script = two_failures;
	fake.cpus = 16;
	fake_begin(&fake);
	while (!fake.orders[ORDER_BUILD])
		assert_false(fake_play(&fake, 1));
	assert_null(fake.run->tests.items[7]->attempts);
	assert_true(fake_play(&fake, 100000));
	assert_int_equal(verdict_of(&fake, 5), VERDICT_NEW);
	assert_int_equal(fake.orders[ORDER_BUILD], 1);
	fake_release(&fake);
}

static int spares_for_trunks_listing(bool forkable)
{
	struct fake fake;
	int spares;

	fake_init(&fake, 8, 1, true);
	fake.script = two_failures;
	fake.cpus = 16;
	fake.listed.cold_start = 2;
	fake.listed.forkable = forkable;
	fake_play_all(&fake);
	spares = fake.listings_with_spare;
	fake_release(&fake);
	return spares;
}

static void trunks_cold_run_in_order_is_prepared_beside_its_listing(void **state)
{
	assert_int_equal(spares_for_trunks_listing(false), 1);
	assert_int_equal(spares_for_trunks_listing(true), 0);
}

static struct fate all_fail(struct fake *fake, const struct order *order, int test)
{
	return (struct fate){test == 12 && order->goal == GOAL_EACH ? KIND_HOST_CRASH
								    : KIND_ASSERTION};
}

static void a_crash_among_shared_reruns_costs_the_others_nothing(void **state)
{
	for (int fed = 0; fed < 2; fed++) {
		struct fake fake;

		fake_init(&fake, 200, 1, fed);
		fake.script = all_fail;
		fake.options.budget = 10000;
		fake_play_all(&fake);
		for (int test = 0; test < 200; test++)
			assert_int_equal(verdict_of(&fake, test), VERDICT_BROKEN_ON_TRUNK);
		assert_in_range(fake.orders[ORDER_RUN], 0, 100);
		fake_release(&fake);
	}
}

static struct fate limits_noted(struct fake *fake, const struct order *order, int test)
{
	if (order->goal == GOAL_TEST && !order->conditions.method.switches) {
		bool cold = order->conditions.tree == TREE_TRUNK && !fake->variant++;

		assert_int_equal(order->limit_is_ours, !cold);
		assert_true(cold ? order->timeout == 60 : order->timeout < 30);
	}
	return (struct fate){test ? KIND_ASSERTION : 0};
}

static void a_reruns_limit_follows_its_first_duration_once_caches_are_warm(void **state)
{
	struct fake fake;

	fake_init(&fake, 2, 1, true);
	fake.script = limits_noted;
	fake_play_all(&fake);
	assert_int_equal(fake.variant, 5);
	fake_release(&fake);
}

static struct fate first_hangs_alone(struct fake *fake, const struct order *order, int test)
{
	if (test == 0 && order->goal != GOAL_SUITE && order->conditions.tree == TREE_CHANGE)
		return (struct fate){.hangs = true};
	return test ? two_failures(fake, order, test) : (struct fate){KIND_EXCEPTION};
}

static void a_rerun_that_hangs_leaves_the_budget_to_the_other_failures(void **state)
{
	struct fake fake;

	fake_init(&fake, 8, 1, true);
	fake.script = first_hangs_alone;
	fake.test_seconds = 0.1;
	fake.options.budget = 40;
	fake_play_all(&fake);
	assert_int_equal(verdict_of(&fake, 0), VERDICT_UNCOMPARED);
	assert_int_equal(verdict_of(&fake, 2), VERDICT_BROKEN_ON_TRUNK);
	assert_int_equal(verdict_of(&fake, 5), VERDICT_NEW);
	EACH_ATTEMPT (attempt, test_of(&fake, 0))
		assert_int_not_equal(attempt->purpose, PURPOSE_DIAGNOSE);
	fake_release(&fake);
}

static struct fate doubtful_in_company(struct fake *fake, const struct order *order, int test)
{
	if (test != 3 || order->goal != GOAL_SUITE)
		return (struct fate){0};
	return (struct fate){fake->variant == DOUBT_GPU_MEMORY ? KIND_GPU_OOM : KIND_NONE,
			     (enum doubt)fake->variant};
}

static void a_doubtful_attempt_is_kept_but_made_again(void **state)
{
	static const enum doubt doubts[] = {DOUBT_GPU_MEMORY, DOUBT_UNCLEAR, DOUBT_REJECTED_SWITCH};

	for (size_t i = 0; i < COUNT_OF(doubts); i++) {
		struct fake fake;
		const struct attempt *first;

		fake_init(&fake, 12, 2, true);
		fake.script = doubtful_in_company;
		fake.variant = (int)doubts[i];
		fake_play_all(&fake);
		first = test_of(&fake, 3)->attempts;
		assert_int_equal(count_status(&fake, STATUS_PASSED), 12);
		assert_true(first->displaced);
		assert_int_equal(first->next->conditions.after.len,
				 doubts[i] == DOUBT_GPU_MEMORY ? 3 : 0);
		fake_release(&fake);
	}
}

static void running_out_of_memory_alone_counts(void **state)
{
	struct fake fake;

	fake_init(&fake, 6, 1, true);
	fake.script = doubtful_in_company;
	fake.variant = DOUBT_GPU_MEMORY;
	fake_play_all(&fake);
	assert_int_equal(test_of(&fake, 3)->status, STATUS_FAILED);
	fake_release(&fake);
}

static void stopping_early_goes_on_past_an_excused_failure(void **state)
{
	for (int round = 0; round < 4; round++) {
		struct fake fake;

		fake_init(&fake, 10, 1, round & 1);
		fake.script = two_failures;
		fake.variant = round / 2;
		fake.options.fail_fast = true;
		fake_play_all(&fake);
		assert_int_equal(verdict_of(&fake, 2), VERDICT_BROKEN_ON_TRUNK);
		assert_int_equal(count_status(&fake, STATUS_NOT_RUN), fake.variant ? 0 : 4);
		fake_release(&fake);
	}
}

static void the_budget_ends_reruns_and_excuses_nothing(void **state)
{
	struct fake fake;

	fake_init(&fake, 4, 1, true);
	fake.script = two_failures;
	fake.test_seconds = 5;
	fake.options.budget = 1;
	fake_play_all(&fake);
	assert_true(fake.run->end.budget_spent);
	assert_int_equal(verdict_of(&fake, 2), VERDICT_UNCOMPARED);
	/* The first pass, and the two reruns that always happen. */
	assert_in_range(fake.now, 30, 31);
	fake_release(&fake);
}

static bool has_run(const struct order *order, int earlier)
{
	VEC_EACH (test, &order->tests)
		if (*test == earlier)
			return true;
	return order->first_pass;
}

/* t90 fails. On trunk it passes after t3 in odd variants, and t5 and t6 crash from variant 2. */
static struct fate fails_late(struct fake *fake, const struct order *order, int test)
{
	bool on_trunk = order->conditions.tree == TREE_TRUNK;

	if (on_trunk && fake->variant >= 2 && (test == 5 || test == 6))
		return (struct fate){KIND_HOST_CRASH};
	if (on_trunk && fake->variant % 2 && has_run(order, 3))
		return (struct fate){0};
	return (struct fate){test == 90 ? KIND_ASSERTION : KIND_NONE};
}

static void play_long_suite(struct fake *fake, int variant, double budget)
{
	fake_init(fake, 100, 1, true);
	fake->script = fails_late;
	fake->variant = variant;
	fake->test_seconds = 9;
	fake->options.budget = budget;
	fake_play_all(fake);
}

static void the_default_budget_has_room_for_trunks_run_in_order(void **state)
{
	for (int variant = 0; variant < 4; variant++) {
		struct fake fake;

		play_long_suite(&fake, variant, 0);
		assert_int_equal(verdict_blocks(verdict_of(&fake, 90)), variant % 2);
		/* Each crash is seen twice, about a minute into the run. */
		assert_true(variant % 2 || fake.now < 2.1 * 900 + (variant ? 4 * 63 : 0));
		fake_release(&fake);
	}
}

static void a_chosen_budget_without_room_for_it_says_what_would_do(void **state)
{
	struct fake fake;
	int advice;

	play_long_suite(&fake, 0, 300);
	assert_int_equal(verdict_of(&fake, 90), VERDICT_UNCOMPARED);
	assert_contains(test_of(&fake, 90)->judgement->evidence,
			"need the tests before it; `--budget");
	assert_true(fake.now < 900 + 300);
	advice = fake.run->end.budget_needed;
	fake_release(&fake);
	play_long_suite(&fake, 0, advice);
	assert_int_equal(verdict_of(&fake, 90), VERDICT_BROKEN_ON_TRUNK);
	fake_release(&fake);
}

static void building_trunk_is_not_taken_from_the_budget(void **state)
{
	struct fake fake;

	fake_init(&fake, 4, 2, true);
	fake.script = two_failures;
	fake.build_seconds = 500;
	fake.options.budget = 10;
	fake_play_all(&fake);
	assert_false(fake.run->end.budget_spent);
	assert_in_range(fake.run->end.trunk_build, 500, 501);
	assert_int_equal(verdict_of(&fake, 2), VERDICT_BROKEN_ON_TRUNK);
	fake_release(&fake);
}

static struct fate first_gpu_is_dying(struct fake *fake, const struct order *order, int test)
{
	bool on_first = !order->gpus.len || order->gpus.items[0] == 0;

	return on_first && test ? (struct fate){KIND_ILLEGAL_ACCESS, .breaks_gpu = true}
				: (struct fate){0};
}

static void a_bad_gpu_is_retired_and_its_failures_move(void **state)
{
	for (int gpus = 1; gpus <= 2; gpus++) {
		struct fake fake;

		fake_init(&fake, 40, gpus, true);
		fake_give_gpus(&fake, gpus);
		fake.script = first_gpu_is_dying;
		fake_play_all(&fake);
		assert_string_equal(fake.run->health.items[0].gpu, "gpu0");
		assert_true(test_of(&fake, 1)->attempts->displaced);
		assert_int_equal(count_status(&fake, STATUS_PASSED), gpus == 2 ? 40 : 1);
		for (int test = 1; gpus == 1 && test < 40; test++)
			assert_int_equal(verdict_of(&fake, test), VERDICT_INFRA);
		fake_release(&fake);
	}
}

static void a_suite_may_be_added_at_any_time(void **state)
{
	struct fake fake;
	struct suite_spec late;

	fake_init(&fake, 4, 1, true);
	fake.script = two_failures;
	fake_begin(&fake);
	while (!fake.orders[ORDER_BUILD])
		assert_false(fake_play(&fake, 1));
	late = fake.spec;
	late.id = (int)VEC_PUSH(&fake.run->suites,
				(struct suite){xstrdup("late"), .started_by = xstrdup("unit")});
	plan_hear(fake.plan, &(struct news){NEWS_SUITE_FOUND, .suite = &late});
	assert_true(fake_play(&fake, 100000));
	assert_int_equal(fake.orders[ORDER_LIST], 3);
	assert_int_equal(verdict_of(&fake, 2), VERDICT_BROKEN_ON_TRUNK);
	fake_release(&fake);
}

/* It is paused when a script stops waiting for a verdict and goes on. */
static void a_build_that_outlasts_a_pause_is_not_charged_to_the_budget(void **state)
{
	struct fake fake;

	fake_init(&fake, 4, 1, true);
	fake.script = two_failures;
	fake.build_seconds = 1e6;
	fake_begin(&fake);
	while (!fake.orders[ORDER_BUILD])
		assert_false(fake_play(&fake, 1));
	budget_start(fake.plan);
	fake.plan->now += 10 * budget_seconds(fake.plan);
	budget_pause(fake.plan);
	budget_start(fake.plan);
	assert_false(budget_is_spent(fake.plan));
	fake_release(&fake);
}

static struct fate fails_every_third_time(struct fake *fake, const struct order *order, int test)
{
	return (struct fate){++fake->variant % 3 ? KIND_NONE : KIND_ASSERTION};
}

static void repeats_make_the_first_failure_the_first_attempt(void **state)
{
	for (int until_failure = 0; until_failure < 2; until_failure++) {
		struct fake fake;

		fake_init(&fake, 3, 1, true);
		fake.script = fails_every_third_time;
		fake.options.repeat =
			&(struct repeat_options){"t1", .count = 10, .until_failure = until_failure};
		fake_play_all(&fake);
		assert_int_equal(fake.run->attempt_count, until_failure ? 3 : 10);
		assert_int_equal(test_first_attempt(test_of(&fake, 1))->ending, ENDING_FAILED);
		assert_int_equal(count_first_attempts(test_of(&fake, 1)), 1);
		fake_release(&fake);
	}
}

/* t5 always fails here and never on trunk; the others crash or are unclear now and then. */
static struct fate unruly(struct fake *fake, const struct order *order, int test)
{
	if (test == 5)
		return (struct fate){order->conditions.tree == TREE_CHANGE ? KIND_ASSERTION
									   : KIND_NONE};
	if (order->goal == GOAL_SUITE && fake_chance(fake, fake->mishap))
		return (struct fate){.doubt = DOUBT_UNCLEAR};
	return (struct fate){fake_chance(fake, fake->mishap / 2) ? KIND_HOST_CRASH : KIND_NONE};
}

static void assert_sound(struct fake *fake)
{
	struct outcome outcome;

	VEC_EACH (test, &fake->run->tests) {
		assert_in_range(count_first_attempts(*test), 0, 1);
		assert_true(count_first_attempts(*test) || (*test)->status == STATUS_NOT_RUN);
		if (string_equals((*test)->name, "t5") && (*test)->status != STATUS_NOT_RUN)
			assert_true(verdict_blocks((*test)->judgement->verdict));
	}
	judge_results(&(struct results){{&fake->run, 1}}, &outcome);
	assert_int_not_equal(outcome.exit_status, 0);
	outcome_release(&outcome);
}

static void begin_unruly(struct fake *fake, int seed, double mishap)
{
	fake_init(fake, 9, 1 + seed % 3, seed & 1);
	fake->script = unruly;
	fake->mishap = mishap;
	fake->random = (uint64_t)seed;
	fake->options.fail_fast = seed % 5 == 4;
	fake_begin(fake);
}

static void no_crash_of_a_process_hides_a_regression_or_doubles_a_result(void **state)
{
	for (int seed = 0; seed < 300; seed++) {
		struct fake fake;

		begin_unruly(&fake, seed, 0.02 * (seed % 11));
		assert_true(fake_play(&fake, 1000000));
		assert_sound(&fake);
		fake_release(&fake);
	}
}

static void a_run_that_is_stopped_or_killed_at_any_step_resumes(void **state)
{
	for (int seed = 0; seed < 12; seed++) {
		bool finished = false;

		for (int steps = 0; !finished; steps++) {
			struct fake fake;

			begin_unruly(&fake, seed % 4, 0);
			finished = fake_play(&fake, steps);
			if (seed >= 6) {
				plan_stop(fake.plan, NULL);
				assert_true(fake_play(&fake, 100));
				assert_sound(&fake);
			}
			fake_play_all(&fake);
			assert_int_equal(count_status(&fake, STATUS_PASSED), 8);
			assert_int_equal(verdict_of(&fake, 5), VERDICT_NEW);
			assert_sound(&fake);
			fake_release(&fake);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_green_run_builds_nothing_and_keeps_to_its_slots),
		cmocka_unit_test(with_cores_to_spare_trunk_is_built_at_the_first_failure),
		cmocka_unit_test(trunks_cold_run_in_order_is_prepared_beside_its_listing),
		cmocka_unit_test(a_crash_among_shared_reruns_costs_the_others_nothing),
		cmocka_unit_test(a_reruns_limit_follows_its_first_duration_once_caches_are_warm),
		cmocka_unit_test(a_rerun_that_hangs_leaves_the_budget_to_the_other_failures),
		cmocka_unit_test(trunk_is_built_once_and_only_a_parallel_suite_runs_meanwhile),
		cmocka_unit_test(a_doubtful_attempt_is_kept_but_made_again),
		cmocka_unit_test(running_out_of_memory_alone_counts),
		cmocka_unit_test(stopping_early_goes_on_past_an_excused_failure),
		cmocka_unit_test(the_budget_ends_reruns_and_excuses_nothing),
		cmocka_unit_test(the_default_budget_has_room_for_trunks_run_in_order),
		cmocka_unit_test(a_chosen_budget_without_room_for_it_says_what_would_do),
		cmocka_unit_test(building_trunk_is_not_taken_from_the_budget),
		cmocka_unit_test(a_bad_gpu_is_retired_and_its_failures_move),
		cmocka_unit_test(a_suite_may_be_added_at_any_time),
		cmocka_unit_test(a_build_that_outlasts_a_pause_is_not_charged_to_the_budget),
		cmocka_unit_test(repeats_make_the_first_failure_the_first_attempt),
		cmocka_unit_test(no_crash_of_a_process_hides_a_regression_or_doubles_a_result),
		cmocka_unit_test(a_run_that_is_stopped_or_killed_at_any_step_resumes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
