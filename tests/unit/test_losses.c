/* When tests that vanish or skip block a run. */
#include "support/unit.h"

#include "verdict/losses.h"

/* A test for each letter: passed, skipped or not run. */
static struct run *add_run(struct results *results, const char *letters, struct shortfall shortfall)
{
	struct run *run = xcalloc(1, sizeof(*run));

	VEC_PUSH(&run->suites, (struct suite){.name = xstrdup("unit"), .shortfall = shortfall});
	for (; *letters; letters++)
		run_add_test(run, (struct test){.name = xstrdup("t"),
						.status = *letters == 'p'   ? STATUS_PASSED
							  : *letters == 's' ? STATUS_SKIPPED
									    : STATUS_NOT_RUN});
	VEC_PUSH(&results->runs, run);
	return run;
}

static void expect(struct results *results, size_t lost, const char *words)
{
	struct strvec reasons = {0}, doubts = {0};

	assert_int_equal(losses_check(results, &reasons, &doubts), lost);
	assert_int_equal(doubts.len, 0);
	assert_int_equal(reasons.len, lost > 0);
	if (lost)
		assert_contains(reasons.items[0], words);
	strvec_release(&reasons);
	results_release(results);
}

static void fewer_than_half_is_too_few(void **state)
{
	struct results results = {0};

	add_run(&results, "ppss", (struct shortfall){4, 2});
	expect(&results, 0, NULL);
	add_run(&results, "ppss", (struct shortfall){5, 3});
	expect(&results, 3, "2 tests ran where 5 passed");
	add_run(&results, "pnnn", (struct shortfall){4});
	expect(&results, 0, NULL);
	add_run(&results, "p", (struct shortfall){1, 1})->suites.items->framework =
		xstrdup("command");
	expect(&results, 1, "0 tests ran");
}

static void a_limit_takes_the_place_of_the_half(void **state)
{
	struct results results = {0};

	add_run(&results, "ppps", (struct shortfall){4, 1})->facts.max_lost = xstrdup("0");
	expect(&results, 1, "allows 0");
	add_run(&results, "psss", (struct shortfall){4, 3})->facts.max_lost = xstrdup("3");
	expect(&results, 0, NULL);
}

static void suites_add_up_and_legs_do_not(void **state)
{
	struct results results = {0};

	add_run(&results, "pppp", (struct shortfall){4});
	add_run(&results, "ss", (struct shortfall){2, 2});
	expect(&results, 0, NULL);
	add_run(&results, "pppp", (struct shortfall){4});
	add_run(&results, "ss", (struct shortfall){2, 2})->facts.leg = xstrdup("CL");
	expect(&results, 2, "in CL, ");
}

/* Of a listing of four, each shard holds two. */
static void add_shards(struct results *results, int count, int vanished, const char *limit)
{
	while (count--) {
		struct run *run =
			add_run(results, "pp", (struct shortfall){2, 0, vanished, vanished});

		run->suites.items->listed = 4;
		run->facts.max_lost = xstrdup(limit);
	}
}

static void shards_share_what_vanished(void **state)
{
	struct results results = {0};

	for (int shards = 1; shards <= 2; shards++) {
		add_shards(&results, shards, 4, NULL);
		expect(&results, 0, NULL);
		add_shards(&results, shards, 6, NULL);
		expect(&results, 3 * (size_t)shards, "`--max-lost 6`");
		add_shards(&results, shards, 6, "5");
		expect(&results, 6, "6 tests that passed");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fewer_than_half_is_too_few),
		cmocka_unit_test(a_limit_takes_the_place_of_the_half),
		cmocka_unit_test(suites_add_up_and_legs_do_not),
		cmocka_unit_test(shards_share_what_vanished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
