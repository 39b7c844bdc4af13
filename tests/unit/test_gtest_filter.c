#include "support/unit.h"

#include "frameworks/gtest/gtest.h"

#include <fnmatch.h>

enum {
	SEEDS = 300,
	LARGE_SUITE = 100000
};

static void add_case(struct gtest_suite *suite, struct gtest_case item)
{
	VEC_PUSH(&suite->cases, item);
}

static void release(struct gtest_suite *suite)
{
	VEC_EACH (item, &suite->cases)
		free(item->name);
	VEC_RELEASE(&suite->cases);
	VEC_RELEASE(&suite->sorted);
}

static bool selects(const struct buf *filter, const char *name)
{
	bool excludes = filter->len == 0 || filter->data[0] == '-', matched = false;
	struct span rest = span_of(buf_string(filter) + (filter->len > 0 && excludes)), part;

	while (!matched && span_split(&rest, ':', &part)) {
		char *pattern = span_dup(part);

		matched = fnmatch(pattern, name, FNM_NOESCAPE) == 0;
		free(pattern);
	}
	return matched != excludes;
}

/* Names that begin like each other, in suites whose names do too. */
static void make_random_suite(struct gtest_suite *suite, uint64_t *state)
{
	static const char *const suites[] = {"A", "A.B", "A1", "All/A", "\xc3\xa9"};
	int count = 1 + seeded_below(state, 500), which = 0;

	*suite = (struct gtest_suite){.complete = seeded_below(state, 4) > 0};
	for (int i = 0; i < count; i++) {
		if (seeded_below(state, 40) == 0)
			which = seeded_below(state, COUNT_OF(suites));
		add_case(suite, (struct gtest_case){xasprintf("%s.B/%d", suites[which], i),
						    .disabled = i > 0 && !seeded_below(state, 30)});
	}
	gtest_filter_prepare(suite);
}

static void a_filter_selects_exactly_the_wanted_cases(void **unused)
{
	int patterns[2] = {0};

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t state = seed;
		struct gtest_suite suite;
		struct buf filter = {0};
		bool *wanted, taking = true;

		make_random_suite(&suite, &state);
		wanted = xcalloc(suite.cases.len, sizeof(bool));
		for (size_t i = 0; i < suite.cases.len; i++) {
			wanted[i] = taking && !suite.cases.items[i].disabled;
			taking ^= seeded_below(&state, taking ? 120 : 60) == 0;
		}
		gtest_filter(&suite, wanted, &filter);
		for (size_t i = 0; i < suite.cases.len; i++)
			if (!suite.cases.items[i].disabled)
				assert_int_equal(selects(&filter, suite.cases.items[i].name),
						 wanted[i]);
		if (strchr(buf_string(&filter), '?')) {
			assert_true(suite.complete);
			patterns[filter.data[0] == '-']++;
		}
		buf_release(&filter);
		free(wanted);
		release(&suite);
	}
	assert_true(patterns[false] > 0 && patterns[true] > 0);
}

static void a_stretch_of_a_large_suite_needs_only_a_short_filter(void **unused)
{
	static const size_t stretches[][2] = {{3125, LARGE_SUITE}, {0, 25001}, {41234, 77777}};
	struct gtest_suite suite = {.complete = true};
	static bool wanted[LARGE_SUITE];

	for (int i = 0; i < LARGE_SUITE; i++)
		add_case(&suite, (struct gtest_case){xasprintf("Shapes/Gemm.Matches/%d", i)});
	gtest_filter_prepare(&suite);
	for (size_t each = 0; each < COUNT_OF(stretches); each++) {
		size_t first = stretches[each][0], end = stretches[each][1];
		struct buf filter = {0};

		for (size_t i = 0; i < LARGE_SUITE; i++)
			wanted[i] = i >= first && i < end;
		gtest_filter(&suite, wanted, &filter);
		assert_in_range(filter.len, 1, 20000);
		buf_release(&filter);
	}
	release(&suite);
}

static void a_few_cases_are_named_in_full(void **unused)
{
	struct gtest_suite suite = {.complete = true};
	const bool wanted[] = {true, true, false, true};
	struct buf filter = {0};

	add_case(&suite, (struct gtest_case){xstrdup("A.Read")});
	add_case(&suite, (struct gtest_case){xstrdup("A.ReadAll")});
	add_case(&suite, (struct gtest_case){xstrdup("A.Write")});
	add_case(&suite, (struct gtest_case){xstrdup("B.a-b")});
	gtest_filter_prepare(&suite);
	gtest_filter(&suite, wanted, &filter);
	assert_string_equal(filter.data, "B.a?b:A.Read:A.ReadAll");
	buf_release(&filter);
	release(&suite);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_filter_selects_exactly_the_wanted_cases),
		cmocka_unit_test(a_stretch_of_a_large_suite_needs_only_a_short_filter),
		cmocka_unit_test(a_few_cases_are_named_in_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
