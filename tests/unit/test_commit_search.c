/* How often the search for a guilty commit is right, and at what cost. */
#include "support/stage.h"
#include "support/unit.h"
#include "verdict/commit_search.h"

#include <stdio.h>

enum {
	COMMITS = 64,
	REPEATS = 8
};

static int trials = 200;

struct trunk {
	struct stage dice;
	int culprit; /* -1 for none */
	double before, after;
	struct searched_commit commits[COMMITS];
	int runs, builds;
	int written;   /* the first commit that has the test */
	int breakdown; /* the run from which all fail, or 0 */
};

static bool run_fails(struct trunk *trunk, int commit)
{
	if (++trunk->runs >= trunk->breakdown && trunk->breakdown)
		return true;
	return stage_chance(&trunk->dice, trunk->culprit >= 0 && commit >= trunk->culprit
						  ? trunk->after
						  : trunk->before);
}

static int pick(struct trunk *trunk, int count)
{
	int choice = 0;

	while (choice + 1 < count && !stage_chance(&trunk->dice, 1.0 / (count - choice)))
		choice++;
	return choice;
}

/* No culprit in 40%. The others break a test that flakes up to 30%, or make it flake 10 to 30%. */
static void draw(struct trunk *trunk, int seed)
{
	*trunk = (struct trunk){.dice.random = (uint64_t)seed * 1000003, .culprit = -1, .after = 1};
	trunk->before = pick(trunk, 31) / 100.0;
	if (stage_chance(&trunk->dice, 0.4))
		return;
	trunk->culprit = 1 + pick(trunk, COMMITS - 1);
	if (stage_chance(&trunk->dice, 0.5)) {
		trunk->before = 0;
		trunk->after = (10 + pick(trunk, 21)) / 100.0;
	}
}

static struct search_state search(struct trunk *trunk, uint64_t unbuildable)
{
	struct commit_search commits = {trunk->commits, COMMITS};
	struct search_state state;
	int built = -1;

	while ((state = commit_search_weigh(&commits, built)).next >= 0) {
		struct searched_commit *commit = &trunk->commits[state.next];

		trunk->builds += state.next != built;
		built = state.next;
		commit->untestable = unbuildable >> (unsigned)built % COMMITS & 1;
		if (built < trunk->written)
			commit_search_note_absence(&commits, built);
		else if (!commit->untestable)
			commit_search_add(&commits, built, run_fails(trunk, built));
	}
	return state;
}

/* It is told which kind of culprit to look for: one that fails every run, or any. */
static bool seems_bad(struct trunk *trunk, int commit)
{
	int failures = 0;

	for (int run = 0; run < REPEATS; run++)
		failures += run_fails(trunk, commit);
	return failures >= (trunk->after < 1 ? 1 : REPEATS);
}

static int bisect_with_repeats(struct trunk *trunk)
{
	int good = 0, bad = COMMITS - 1;

	if (!seems_bad(trunk, bad) || seems_bad(trunk, good))
		return -1;
	while (bad - good > 1) {
		int middle = (good + bad) / 2;

		*(seems_bad(trunk, middle) ? &bad : &good) = middle;
	}
	return bad;
}

static void it_is_right_98_times_in_100(void **state)
{
	int right[2] = {0}, runs[2] = {0}, builds = 0, wrongly_named = 0;

	for (int seed = 0; seed < trials; seed++) {
		struct search_state found;
		struct trunk trunk;

		draw(&trunk, seed);
		found = search(&trunk, 0);
		right[0] += found.certain && found.bad == trunk.culprit;
		wrongly_named += found.certain && found.bad >= 0 && found.bad != trunk.culprit;
		runs[0] += trunk.runs;
		builds += trunk.builds;
		draw(&trunk, seed);
		right[1] += bisect_with_repeats(&trunk) == trunk.culprit;
		runs[1] += trunk.runs;
	}
	printf("right %.1f%%, wrong name %.1f%%, %.0f runs, %.0f builds; with %d repeats %.1f%%, "
	       "%.0f runs\n",
	       100.0 * right[0] / trials, 100.0 * wrongly_named / trials, 1.0 * runs[0] / trials,
	       1.0 * builds / trials, REPEATS, 100.0 * right[1] / trials, 1.0 * runs[1] / trials);
	assert_true(right[0] >= 0.98 * trials);
}

static void commits_that_do_not_build_widen_the_answer(void **state)
{
	struct trunk trunk = {.culprit = 21, .after = 1};
	struct search_state found = search(&trunk, 7ULL << 20 | 1ULL << 63 | 1ULL << 31);

	assert_true(found.certain);
	assert_int_equal(found.good, 19);
	assert_int_equal(found.bad, 23);
	trunk = (struct trunk){.culprit = 21, .after = 1};
	assert_false(search(&trunk, ~0ULL).certain);
}

static void history_saves_runs_but_names_nobody_by_itself(void **state)
{
	struct trunk trunk = {.culprit = 40, .after = 1};

	for (int at = 0; at < COMMITS; at++)
		trunk.commits[at].recorded = (struct tally){at >= 40 ? 5 : 0, 5};
	assert_int_equal(search(&trunk, 0).bad, 40);
	assert_int_equal(trunk.runs, 4);
}

static void a_machine_that_breaks_down_makes_no_culprit(void **state)
{
	for (int run = 1; run < 12; run++) {
		struct trunk trunk = {.culprit = 21, .after = 1, .breakdown = run};
		struct trunk recorded = {.culprit = -1, .breakdown = 1};
		struct search_state found = search(&trunk, 0);

		assert_true(!found.certain || found.bad == 21 || found.bad < 0);
		for (int at = 0; at < COMMITS; at++)
			recorded.commits[at].recorded = (struct tally){at >= 40 ? run : 0, run};
		found = search(&recorded, 0);
		assert_true(!found.certain || found.bad < 0);
	}
}

static void commits_older_than_the_test_take_few_builds(void **state)
{
	for (int culprit = 50; culprit < 54; culprit++) {
		struct trunk trunk = {.culprit = culprit, .after = 1, .written = 50};

		assert_int_equal(search(&trunk, 0).bad, culprit > 50 ? culprit : -1);
		assert_in_range(trunk.builds, 1, 16);
	}
}

static void untested_newer_commits_are_not_cleared(void **state)
{
	assert_false(search(&(struct trunk){.culprit = 62, .after = 1}, 3ULL << 62).certain);
}

/* An argument gives the number of trials, for the figures in the manual. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_right_98_times_in_100),
		cmocka_unit_test(commits_that_do_not_build_widen_the_answer),
		cmocka_unit_test(a_machine_that_breaks_down_makes_no_culprit),
		cmocka_unit_test(commits_older_than_the_test_take_few_builds),
		cmocka_unit_test(untested_newer_commits_are_not_cleared),
		cmocka_unit_test(history_saves_runs_but_names_nobody_by_itself),
	};

	if (argc > 1 && (!string_to_int(argv[1], &trials) || trials < 1))
		return 2;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
