/* Which hunks of a test's own file belong to the test. */
#include "support/unit.h"

#include "model/outline.h"
#include "verdict/suspects.h"

/* The edited line ends in "!". */
static bool stays_in(const char *text, int failing_line)
{
	struct cause cause = {KIND_ASSERTION, .file = "tests/a", .line = failing_line};
	struct test test = {.name = "A.b",
			    .file = "tests/a",
			    .judgement = &(struct judgement){.cause = &cause}};
	struct edit edit = {{"tests/a"}, .new_count = 1};
	struct span rest = span_of(text), line;
	bool stays;

	while (span_split(&rest, '\n', &line) && !span_find(line, "!"))
		edit.new_skip++;
	edit.unindented = line_is_unindented(line);
	outline_place_edits(span_of(text), &edit, 1);
	stays = edit_is_of_test(&edit, &test);
	free(edit.within.head);
	return stays;
}

static void kernels_and_helpers_can_be_named(void **state)
{
	static const char *const texts[] = {
		"@triton.jit\ndef add(\n    x,\n):\n    store(x)!\n\ndef test_b():\n    add()\n",
		"def test_b():\r\n    add()\r\n\r\ndef add():\r\n\r\n    return 1!",
		"__global__ void test_add(int *x)\n{\n#pragma unroll\n\t*x = 1;!\n}\n",
		"source = '''\nextern \"C\" __global__ void add(int *x) {\n  *x = 1;!\n}'''\n",
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_false(stays_in(texts[i], 99));
}

static void tests_and_their_data_stay_in(void **state)
{
	static const char *const texts[] = {
		"def add():\n    pass\ndef test_b():\n    add()!\n",
		"def add():\n    pass\n@mark.parametrize('n', [\n    1,!\n])\ndef test_b(n): pass",
		"def add():\n    pass\nEXPECTED = 3!\n",
		"def add():\n    pass\nSIZES = list(\n    range(3)!\n)\n",
		"class A(Base):\n    def b(self):\n        pass!\n",
		"@fixture\ndef data():\n    return 1!\n",
		"int add()\n{\n}\nSCENARIO(A, b)\n{\n\tadd();!\n}\n",
		"int main(void)\n{\n\treturn add();!\n}\n",
		"#[test]\nfn adds() {\n    add();!\n}\n",
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_true(stays_in(texts[i], 99));
	assert_true(stays_in("def near(a, b):\n    limit = 0!\n    assert a - b <= limit\n", 3));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_and_helpers_can_be_named),
		cmocka_unit_test(tests_and_their_data_stay_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
