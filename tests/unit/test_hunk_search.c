/* The search for guilty hunks, against made-up programs. Sets of hunks are bits here. */
#include "support/unit.h"

#include "verdict/hunk_search.h"

#define BIT(hunk) (1U << (hunk))

struct program {
	int hunks;
	unsigned bugs[2];    /* it fails with all the hunks of either */
	unsigned tangles[2]; /* it builds only with all the hunks of each, or none */
	unsigned user, used; /* the first does not build without the second */
	unsigned needed;     /* by the edited test */
	unsigned balanced;   /* it fails with only some of these */
	unsigned suspect, reserve;
	unsigned unnoticed, noticed; /* the build sees edits of the first only with the second's */
	unsigned last, built;
	int luck; /* percent of failing runs that pass */
	uint64_t seed;
	const char *script; /* instead: p or f for each trial, and the last for the rest */
	size_t trials;
};

static bool has_some(unsigned applied, unsigned hunks)
{
	return applied & hunks && ~applied & hunks;
}

static enum trial_result run(const struct program *program, unsigned applied, size_t trial)
{
	if (program->script)
		return program->script[MIN(trial, strlen(program->script) - 1)] == 'p'
			       ? TRIAL_PASSED
			       : TRIAL_FAILED;
	if (has_some(applied, program->tangles[0]) || has_some(applied, program->tangles[1]) ||
	    (applied & program->user && ~applied & program->used) || ~applied & program->needed)
		return TRIAL_UNRESOLVED;
	for (size_t i = 0; i < COUNT_OF(program->bugs); i++)
		if (program->bugs[i] && !(~applied & program->bugs[i]))
			return TRIAL_FAILED;
	return has_some(applied, program->balanced) ? TRIAL_FAILED : TRIAL_PASSED;
}

static enum trial_result build_and_run(struct program *program, unsigned applied, size_t trial)
{
	unsigned stale =
		trial && !((applied ^ program->last) & program->noticed) ? program->unnoticed : 0;
	enum trial_result result;

	program->last = applied;
	program->built = (applied & ~stale) | (program->built & stale);
	result = run(program, program->built, trial);
	return result == TRIAL_FAILED && (int)seeded_below(&program->seed, 100) < program->luck
		       ? TRIAL_PASSED
		       : result;
}

/* The hunks that are named. */
static unsigned blame(struct program *program)
{
	struct hunk_search search = {.base_passes = !program->needed && !program->reserve};
	unsigned char set[32] = {0};
	enum search_state state;
	unsigned bits;

	search.base_is_trunk = search.base_passes;
	for (int hunk = 0; hunk < program->hunks; hunk++) {
		VEC_PUSH(&search.suspicion, (int)(program->suspect >> hunk & 1));
		if (program->reserve & BIT(hunk))
			VEC_PUSH(&search.reserve, hunk);
	}
	do {
		state = hunk_search_next(&search, set);
		bits = 0;
		for (int hunk = 0; hunk < program->hunks; hunk++)
			bits |= (unsigned)set[hunk] << hunk;
		if (state == SEARCH_WANTS_TRIAL)
			hunk_search_add(&search, set,
					build_and_run(program, bits, search.trials.len));
	} while (state == SEARCH_WANTS_TRIAL);
	program->trials = search.trials.len;
	hunk_search_release(&search);
	return state == SEARCH_FOUND ? bits : 0;
}

static void one_of_sixteen_takes_few_trials(void **state)
{
	for (int hunk = 0; hunk < 16; hunk++) {
		struct program program = {16, {BIT(hunk)}};

		assert_int_equal(blame(&program), BIT(hunk));
		assert_in_range(program.trials, 3, 8);
	}
}

static void a_right_suspicion_leaves_only_the_proof(void **state)
{
	struct program right = {30, {BIT(17)}, .suspect = BIT(17)};
	struct program wrong = {30, {BIT(17)}, .suspect = BIT(4)};

	assert_int_equal(blame(&right), BIT(17));
	assert_int_equal(right.trials, 3);
	assert_int_equal(blame(&wrong), BIT(17));
}

static void every_arrangement_of_three_hunks(void **state)
{
	for (int each = 0; each < 8 * 8 * 8; each++) {
		unsigned a = BIT(each % 8), b = BIT(each / 8 % 8), c = BIT(each / 64);

		if (a == b || b == c || a == c)
			continue;
		assert_int_equal(blame(&(struct program){8, {a | b}}), a | b);
		assert_int_equal(blame(&(struct program){8, {a, b}}), a | b);
		assert_int_equal(blame(&(struct program){8, {a}, {b | c}}), a);
		assert_int_equal(blame(&(struct program){8, {a}, {a | b}}), a | b);
		assert_int_equal(blame(&(struct program){8, {a}, .user = a, .used = b}), a);
		assert_int_equal(blame(&(struct program){8, {a}, .user = b, .used = a}), a | b);
		assert_int_equal(blame(&(struct program){8, {a}, .needed = b}), a);
		assert_int_equal(blame(&(struct program){8, {a}, .balanced = b | c}), a);
		assert_int_equal(blame(&(struct program){8, {a}, .reserve = a | b}), a);
		assert_int_equal(blame(&(struct program){8, {a | b}, .reserve = b | c}), a);
		assert_int_equal(blame(&(struct program){8, {a, b}, .reserve = b | c}), 0);
	}
}

static void an_innocent_tangle_is_parted_from_a_guilty_one(void **state)
{
	assert_int_equal(blame(&(struct program){4, {BIT(0)}, {0x9, 0x6}}), 0x9);
	assert_int_equal(blame(&(struct program){4, {BIT(1)}, {0x5, 0xa}}), 0xa);
	assert_int_equal(blame(&(struct program){12, {BIT(1)}, {0xfff}}), 0);
}

static void luck_and_leftovers_name_nothing(void **state)
{
	static const char *const scripts[] = {"p", "f", "pf", "fp", "ppf", "ffp"};

	for (size_t i = 0; i < COUNT_OF(scripts); i++)
		for (int hunks = 1; hunks <= 12; hunks++)
			assert_int_equal(blame(&(struct program){hunks, .script = scripts[i]}), 0);
}

static void what_is_named_always_cures(void **state)
{
	uint64_t seed = 1;
	int found = 0;

	for (int round = 0; round < 500; round++) {
		unsigned pick[8], guilty;
		struct program program;

		for (size_t i = 0; i < COUNT_OF(pick); i++)
			pick[i] = BIT(seeded_below(&seed, 12));
		program = (struct program){12,
					   {pick[0], pick[1] | pick[2]},
					   {pick[3] | pick[4] | pick[5]},
					   pick[6],
					   pick[7]};
		guilty = blame(&program);
		found += guilty != 0;
		if (guilty)
			assert_int_equal(run(&program, 0xfff & ~guilty, 0), TRIAL_PASSED);
	}
	assert_in_range(found, 400, 500);
}

static void a_stale_build_gets_no_innocent_hunk_named(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		unsigned pick[7];

		for (size_t i = 0; i < COUNT_OF(pick); i++)
			pick[i] = BIT(seeded_below(&seed, 8));
		assert_int_equal(blame(&(struct program){8,
							 {pick[0] | pick[round % 2]},
							 .suspect = pick[2],
							 .unnoticed = pick[0] | pick[3],
							 .noticed = pick[4] | pick[5] | pick[6]}) &
					 ~(pick[0] | pick[round % 2]),
				 0);
	}
}

/* Such a failure recurs in all five reruns one time in six. */
static void a_failure_that_may_pass_gets_hardly_an_innocent_hunk_named(void **state)
{
	int wrong = 0;

	for (unsigned round = 0; round < 2000; round++) {
		struct program program = {8,
					  {BIT(round % 8)},
					  .suspect = BIT(round / 8 % 8),
					  .luck = 30,
					  .seed = round};

		wrong += (blame(&program) & ~program.bugs[0]) != 0;
	}
	assert_in_range(wrong, 0, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_of_sixteen_takes_few_trials),
		cmocka_unit_test(a_right_suspicion_leaves_only_the_proof),
		cmocka_unit_test(every_arrangement_of_three_hunks),
		cmocka_unit_test(an_innocent_tangle_is_parted_from_a_guilty_one),
		cmocka_unit_test(luck_and_leftovers_name_nothing),
		cmocka_unit_test(a_stale_build_gets_no_innocent_hunk_named),
		cmocka_unit_test(a_failure_that_may_pass_gets_hardly_an_innocent_hunk_named),
		cmocka_unit_test(what_is_named_always_cures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
