/* Reading a kernel's code and lines from a module that nvcc made. */
#include "support/unit.h"

#include "base/buf.h"
#include "base/elf.h"
#include "diagnose/cubin.h"

#define CUBIN TESTS_DIR "/unit/data/two_kernels.cubin"
#define SCALE "_Z5scalePff"

static void put_line(void *out, const char *file, int line)
{
	buf_printf(out, "%s%d ", string_equals(file, "/src/two_kernels.cu") ? "" : file, line);
}

static void expect_lines(struct span cubin, const char *kernel, const char *expected)
{
	struct buf lines = {0};

	cubin_each_line(cubin, kernel, put_line, &lines);
	assert_string_equal(buf_string(&lines), expected);
	buf_release(&lines);
}

static void each_kernel_has_its_own_code_and_lines(void **state)
{
	struct span cubin = elf_map(CUBIN);

	expect_lines(cubin, SCALE, "6 8 8 3 8 9 ");
	expect_lines(cubin, "shift", "11 13 15 16 ");
	expect_lines(cubin, "scale", "");
	assert_int_not_equal(cubin_code_hash(cubin, SCALE), 0);
	assert_int_not_equal(cubin_code_hash(cubin, SCALE), cubin_code_hash(cubin, "shift"));
	assert_int_equal(cubin_code_hash(cubin, "scale"), 0);
	elf_unmap(cubin);
}

static void a_damaged_line_table_is_survived_and_is_no_other_code(void **state)
{
	struct span cubin = elf_map(CUBIN), table = elf_section_named(cubin, ".debug_line");
	struct buf copy = {0}, lines = {0};

	for (size_t at = 0; at < table.len * 2; at++) {
		buf_truncate(&copy, 0);
		buf_add(&copy, cubin);
		copy.data[(size_t)(table.data - cubin.data) + at / 2] = at % 2 ? '\xff' : '\0';
		cubin_each_line(buf_span(&copy), SCALE, put_line, &lines);
		assert_int_equal(cubin_code_hash(buf_span(&copy), SCALE),
				 cubin_code_hash(cubin, SCALE));
	}
	buf_release(&copy);
	buf_release(&lines);
	elf_unmap(cubin);
}

/* It makes this program a module with a variable. */
__attribute__((section(".nv.global.init"), used)) static int partial_sum_so_far = 1;

static void a_variable_counts_unless_it_is_the_toolkits(void **state)
{
	struct span cubin = elf_map(CUBIN), own = elf_map("/proc/self/exe");
	struct span names = elf_section_named(own, ".strtab");
	const char *name = memmem(names.data, names.len, "partial_sum", strlen("partial_sum"));
	struct buf copy = {0};

	assert_false(cubin_has_variables(cubin));
	assert_true(cubin_has_variables(own));
	buf_add(&copy, own);
	memcpy(copy.data + (name - own.data), "__cudart_i2opi_f", sizeof("__cudart_i2opi_f"));
	assert_false(cubin_has_variables(buf_span(&copy)));
	buf_release(&copy);
	elf_unmap(own);
	elf_unmap(cubin);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kernel_has_its_own_code_and_lines),
		cmocka_unit_test(a_damaged_line_table_is_survived_and_is_no_other_code),
		cmocka_unit_test(a_variable_counts_unless_it_is_the_toolkits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
