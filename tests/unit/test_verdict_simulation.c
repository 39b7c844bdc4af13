/* The error rates of the real triage and judge, and properties that hold whatever happens. */
#include "support/stage.h"
#include "support/unit.h"

#include <math.h>
#include <stdio.h>

enum {
	SEEDS = 400,
	STEADY_TRIALS = 1000,
	MOST_TRIALS = 10000
};

enum side {
	AT_MOST = -1,
	AT_LEAST = 1
};

static int batch = 100; /* trials */

/* The last test failed its first run, and from then on fails at its side's rate. */
static struct act at_rates(struct stage *stage, const struct request *request)
{
	if ((size_t)request->test + 1 == stage->run->tests.len &&
	    (request->purpose == PURPOSE_FIRST ||
	     stage_chance(stage, stage->rates[request->conditions.tree])))
		return fails(stage->variant ? KIND_ILLEGAL_ACCESS : KIND_ASSERTION, "wrong");
	return passes();
}

struct sample {
	double here, trunk;
	int trials, blocked, reruns;
};

static void play_trials(struct sample *sample, int count)
{
	for (count += sample->trials; sample->trials < count; sample->trials++) {
		struct stage stage;

		stage_init(&stage, 4, at_rates);
		stage.random = (uint64_t)sample->trials * 1000003 +
			       (uint64_t)(sample->here * 1000 + sample->trunk * 100);
		stage.rates[TREE_CHANGE] = sample->here;
		stage.rates[TREE_TRUNK] = sample->trunk;
		stage.resources.workers = sample->trials % 4 ? 1 : 4;
		stage_play(&stage);
		sample->blocked += verdict_blocks(stage_judgement(&stage, 3)->verdict);
		sample->reruns += stage.reruns;
		stage_release(&stage);
	}
}

static double print_share(const struct sample *sample)
{
	double share = (double)sample->blocked / sample->trials;

	printf("%3.0f%% here, %3.0f%% on trunk: blocked %6.2f%% of %5d, %3.0f runs on average\n",
	       100 * sample->here, 100 * sample->trunk, 100 * share, sample->trials,
	       (double)sample->reruns / sample->trials);
	return share;
}

static bool always_blocks(double here, double trunk)
{
	struct sample sample = {here, trunk};

	play_trials(&sample, MAX(batch, STEADY_TRIALS));
	return print_share(&sample) == 1;
}

/* Stops once the share is two standard errors on the right side, so only close calls cost much. */
static bool blocks(double here, double trunk, enum side side, double bound)
{
	struct sample sample = {here, trunk};

	do
		play_trials(&sample, batch);
	while (sample.trials < MOST_TRIALS &&
	       side * (sample.blocked - bound * sample.trials) <
		       2 * sqrt(bound * (1 - bound) * sample.trials));
	return side * (print_share(&sample) - bound) >= 0;
}

static void steady_regressions_always_block(void **state)
{
	assert_true(always_blocks(1, 0));
	assert_true(always_blocks(1, 0.1));
}

static void new_flakes_block(void **state)
{
	assert_true(blocks(0.3, 0, AT_LEAST, 0.95));
	assert_true(blocks(0.6, 0.05, AT_LEAST, 0.95));
	assert_true(blocks(0.1, 0, AT_LEAST, 0.65));
}

static void equal_rates_seldom_block(void **state)
{
	static const double rates[] = {0.01, 0.03, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9};

	for (size_t i = 0; i < COUNT_OF(rates); i++)
		assert_true(blocks(rates[i], rates[i], AT_MOST, 0.02));
}

static int pick(struct stage *stage, int count)
{
	int choice = 0;

	while (choice + 1 < count && !stage_chance(stage, 1.0 / (count - choice)))
		choice++;
	return choice;
}

static void expect_still_blocks(struct stage *stage)
{
	judge_run(stage->run);
	assert_true(verdict_blocks(stage_judgement(stage, 1)->verdict));
}

/* Takes trunk's live runs away from the newest on, as a shorter budget would have. */
static void drop_live_runs(struct stage *stage)
{
	for (;;) {
		struct attempt *last = NULL;

		for (struct attempt *each = stage->run->tests.items[1]->attempts; each;
		     each = each->next)
			if (each->conditions.tree == TREE_TRUNK && !each->displaced)
				last = each;
		if (!last)
			return;
		last->displaced = true;
		expect_still_blocks(stage);
	}
}

static void drop_history(struct stage *stage)
{
	shape_release(&trunk_evidence_shape, stage->run->tests.items[1]->evidence);
	expect_still_blocks(stage);
}

static void less_evidence_never_excuses(void **state)
{
	static const double rates[] = {0, 0.05, 0.3, 0.6, 0.8, 1};
	int blocked = 0;

	for (int seed = 0; seed < SEEDS; seed++) {
		struct stage stage;
		int runs;

		stage_init(&stage, 2, at_rates);
		stage.random = (uint64_t)seed << 20;
		stage.variant = seed % 2;
		stage.rates[TREE_CHANGE] = stage.variant ? rates[1 + pick(&stage, 5)] : 1;
		stage.rates[TREE_TRUNK] = rates[pick(&stage, 6)];
		runs = pick(&stage, 2) * pick(&stage, 40);
		stage_record(
			&stage, 1, runs, (int)(runs * stage.rates[TREE_TRUNK]),
			cause_of(stage.variant ? KIND_ILLEGAL_ACCESS : KIND_ASSERTION, "wrong"));
		stage_play(&stage);
		if (verdict_blocks(stage_judgement(&stage, 1)->verdict)) {
			blocked++;
			if (seed % 4 < 2)
				drop_history(&stage);
			drop_live_runs(&stage);
			drop_history(&stage);
		}
		stage_release(&stage);
	}
	assert_true(blocked > SEEDS / 4);
}

static struct act anything(struct stage *stage, const struct request *request)
{
	static const enum cause_kind kinds[] = {KIND_ASSERTION, KIND_ILLEGAL_ACCESS,
						KIND_TIMEOUT,   KIND_COMPILE_ERROR,
						KIND_EXCEPTION, KIND_RACE};
	struct act act;

	if (stage_chance(stage, stage->rates[0]))
		return (struct act){.ending = (enum ending[]){ENDING_UNFINISHED, ENDING_SKIPPED,
							      ENDING_ABSENT,
							      ENDING_UNUSABLE}[pick(stage, 4)]};
	if (!request->conditions.after.len && stage_chance(stage, stage->rates[1]))
		return passes();
	if (stage_chance(stage, 0.1))
		return passes();
	act = fails(kinds[stage_chance(stage, 0.9) ? stage->variant : pick(stage, 6)], "wrong");
	act.cause->masked = stage_chance(stage, 0.2);
	act.cause->vague = stage_chance(stage, 0.05);
	return act;
}

static void set_odd_scene(struct stage *stage)
{
	stage->rates[0] = (double[]){0, 0.05, 0.6}[pick(stage, 3)];
	stage->rates[1] = (double[]){0, 0.5, 1}[pick(stage, 3)];
	stage->variant = pick(stage, 6);
	stage->unfenced = stage_chance(stage, 0.5);
	stage->resources.workers = 1 + pick(stage, 4);
	stage->resources.trunk = stage_chance(stage, 0.7);
	stage->budget = stage_chance(stage, 0.3) ? pick(stage, 30) : -1;
	stage->run->facts.on_trunk = stage_chance(stage, 0.2);
	if (stage_chance(stage, 0.5))
		stage_give_gpu(stage);
	VEC_EACH (test, &stage->run->tests) {
		struct trunk_evidence *evidence;

		(*test)->scope = stage_chance(stage, 0.9) ? SCOPE_TEST : SCOPE_PROCESS;
		if (stage_chance(stage, 0.5))
			continue;
		/* Counts that no real history gives. */
		evidence = stage_record(stage, (*test)->id, pick(stage, 9) - 2, pick(stage, 12) - 3,
					cause_of(KIND_ASSERTION, "wrong"));
		evidence->recorded = pick(stage, 4);
		evidence->ancestor_attempts = (int[]){0, -5, 80, INT32_MAX}[pick(stage, 4)];
		evidence->failures.items->on_ancestors =
			(int[]){0, -5, 8, INT32_MAX}[pick(stage, 4)];
	}
}

static void the_triage_always_ends(void **state)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct stage stage;
		int tests = 1 + seed % 14;

		stage_init(&stage, tests, anything);
		stage.random = (uint64_t)seed << 24;
		set_odd_scene(&stage);
		stage_play(&stage);
		assert_in_range(stage.reruns, 0, 300 * tests);
		VEC_EACH (test, &stage.run->tests) {
			assert_int_equal((*test)->status == STATUS_FAILED,
					 (*test)->judgement != NULL);
			if ((*test)->judgement)
				assert_true((*test)->judgement->cause &&
					    (*test)->judgement->evidence);
		}
		stage_release(&stage);
	}
}

/* An argument gives the least number of trials, for the figures in the manual. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steady_regressions_always_block),
		cmocka_unit_test(new_flakes_block),
		cmocka_unit_test(equal_rates_seldom_block),
		cmocka_unit_test(less_evidence_never_excuses),
		cmocka_unit_test(the_triage_always_ends),
	};

	if (argc > 1 && (!string_to_int(argv[1], &batch) || batch < 1))
		return 2;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
