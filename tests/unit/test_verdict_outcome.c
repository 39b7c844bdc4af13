/* From the results as a whole to an exit status. */
#include "support/stage.h"
#include "support/unit.h"

/* Adds a run with a test for each letter: passed, failed, skipped, not run, or a fence's fault. */
static struct run *add_run(struct results *results, const char *letters)
{
	static const char known[] = "pfsng";
	static const enum ending endings[] = {ENDING_PASSED, ENDING_FAILED, ENDING_SKIPPED,
					      ENDING_UNFINISHED, ENDING_GPU_FAULT};
	struct stage stage;

	stage_init(&stage, (int)strlen(letters), NULL);
	for (int i = 0; letters[i]; i++) {
		struct attempt attempt = {.test = i,
					  .seen = endings[strchr(known, letters[i]) - known]};

		if (ending_is_failure(attempt.seen))
			attempt.cause = cause_of(KIND_ASSERTION, "wrong");
		if (attempt.seen == ENDING_GPU_FAULT) {
			attempt.seen = ENDING_PASSED;
			attempt.signs = SIGN_GPU_FAULT;
		}
		run_add_attempt(stage.run, attempt);
	}
	stage.run->ended = true;
	VEC_PUSH(&results->runs, stage.run);
	return stage.run;
}

static struct run *add_shard(struct results *results, const char *letters, int shard, int shards)
{
	struct run *run = add_run(results, letters);

	run->facts.shard = shard;
	run->facts.shards = shards;
	run->suites.items->listed = 9;
	return run;
}

static void expect_from(void (*judge)(struct results *, struct outcome *), struct results *results,
			int status, const char *distrust)
{
	struct outcome outcome;
	struct buf sentences = {0};

	judge(results, &outcome);
	strvec_join(&outcome.distrust, "\n", &sentences);
	assert_int_equal(outcome.exit_status, status);
	assert_contains(buf_string(&sentences), distrust);
	assert_int_equal(outcome.passed + outcome.failed + outcome.skipped + outcome.not_run,
			 outcome.tests);
	buf_release(&sentences);
	outcome_release(&outcome);
}

/* Also empties the results. */
static void expect(struct results *results, int status, const char *distrust)
{
	expect_from(judge_results, results, status, distrust);
	results_release(results);
}

static void statuses_give_the_exit_status(void **state)
{
	static const struct {
		const char *letters;
		int status, advisory_status;
		const char *distrust;
	} rows[] = {
		{"ps", 0, 0, ""},
		{"pf", 1, 1, ""},
		{"pg", 1, 0, ""},
		{"pfn", 1, 1, "1 test did not run"},
		{"pnn", 3, 3, "2 tests did not run"},
		{"ss", 3, 0, "every test was skipped"},
		{"", 2, 2, "no tests"},
	};
	struct results results = {0};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		add_run(&results, rows[i].letters);
		expect(&results, rows[i].status, rows[i].distrust);
		add_run(&results, rows[i].letters)->facts.advisory = true;
		expect(&results, rows[i].advisory_status, rows[i].distrust);
	}
}

static void an_excused_failure_fails_an_advisory_run(void **state)
{
	struct results results = {0};

	for (int advisory = 0; advisory < 2; advisory++) {
		struct run *run = add_run(&results, "pf");

		run->facts.advisory = advisory;
		run->facts.imported = true;
		VEC_PUSH(&run->facts.quarantine,
			 (struct quarantine_entry){.suite = xstrdup("unit")});
		expect(&results, advisory, "");
	}
}

static struct run *add_excused(struct results *results, const char *letters)
{
	struct run *run = add_run(results, letters);

	VEC_PUSH(&run->facts.quarantine, (struct quarantine_entry){.suite = xstrdup("unit")});
	return run;
}

static void a_run_in_which_nothing_passed_is_not_green(void **state)
{
	struct results results = {0};

	add_excused(&results, "ffs");
	expect(&results, 3, "no test passed");
	add_excused(&results, "pf")->tests.items[0]->attempts->signs = SIGN_FAILED_INSIDE;
	expect(&results, 3, "no test passed");
	add_excused(&results, "ff")->facts.handpicked = true;
	expect(&results, 0, "");
	add_excused(&results, "ff");
	add_run(&results, "p");
	expect(&results, 0, "");
}

static void an_excused_runner_that_stopped_early_is_not_green(void **state)
{
	struct results results = {0};

	add_excused(&results, "pf")->tests.items[1]->attempts->cause->stopped = true;
	expect(&results, 3, "t1 stopped at a failure");
}

static void a_forgiven_failure_is_a_native_pass(void **state)
{
	struct results results = {0};

	for (int advisory = 0; advisory < 2; advisory++) {
		struct run *run = add_run(&results, "f");

		run->facts.advisory = advisory;
		run->tests.items[0]->attempts->signs = SIGN_FORGIVEN;
		expect(&results, 0, "");
	}
}

static void an_unfinished_or_distrusted_run_is_not_green(void **state)
{
	struct results results = {0};
	struct run *run;

	add_run(&results, "p")->ended = false;
	expect(&results, 3, "killed");
	add_run(&results, "p")->end.signal = 15;
	expect_from(judge_own_results, &results, 143, "");
	expect(&results, 3, "signal 15");
	run = add_run(&results, "p");
	VEC_PUSH(&run->notes, (struct note){NOTE_DISTRUST, xstrdup("the disk is full")});
	expect(&results, 3, "the disk is full");
}

static void a_gpu_suite_that_skips_without_a_gpu_is_not_green(void **state)
{
	struct results results = {0};

	add_run(&results, "p");
	add_run(&results, "ss");
	expect_from(judge_results, &results, 0, "");
	results.runs.items[1]->suites.items->used_gpu_on_trunk = true;
	expect(&results, 3, "suite unit normally uses a GPU");
}

static void only_a_health_check_gives_infra(void **state)
{
	struct results results = {0};
	struct run *run = add_run(&results, "pfn");
	struct health_event event = {.problem = xstrdup("Xid 79")};

	run->tests.items[1]->attempts->cause->kind = KIND_DEVICE_UNHEALTHY;
	expect_from(judge_results, &results, 1, "");
	for (int test = 0; test < 3; test++)
		VEC_PUSH(&event.stranded, test);
	VEC_PUSH(&run->health, event);
	expect(&results, 3, "2 tests had no healthy GPU");
}

static void shards_must_add_up(void **state)
{
	struct results results = {0};

	add_shard(&results, "", 2, 3);
	expect_from(judge_own_results, &results, 0, "");
	add_shard(&results, "p", 1, 3);
	expect_from(judge_results, &results, 3, "shard 3/3 of suite unit is missing");
	add_shard(&results, "p", 3, 3);
	expect_from(judge_results, &results, 0, "");
	add_shard(&results, "p", 1, 3);
	expect(&results, 3, "shard 1/3 of suite unit overlaps");

	add_shard(&results, "p", 1, 2);
	add_shard(&results, "p", 2, 2)->suites.items->plan_hash = xstrdup("other");
	expect(&results, 3, "divided the tests differently");

	add_shard(&results, "p", 1, 2)->facts.job = xstrdup("a");
	add_shard(&results, "p", 2, 2)->facts.job = xstrdup("b");
	expect(&results, 3, "shard 2/2 of suite unit in job a is missing");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(statuses_give_the_exit_status),
		cmocka_unit_test(an_excused_failure_fails_an_advisory_run),
		cmocka_unit_test(a_run_in_which_nothing_passed_is_not_green),
		cmocka_unit_test(an_excused_runner_that_stopped_early_is_not_green),
		cmocka_unit_test(a_forgiven_failure_is_a_native_pass),
		cmocka_unit_test(an_unfinished_or_distrusted_run_is_not_green),
		cmocka_unit_test(a_gpu_suite_that_skips_without_a_gpu_is_not_green),
		cmocka_unit_test(only_a_health_check_gives_infra),
		cmocka_unit_test(shards_must_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
