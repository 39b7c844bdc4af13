/* Reading the probe's record of a run. */
#include "support/unit.h"

#include "base/files.h"
#include "diagnose/trace_read.h"

static void only_the_marked_step_is_indirect(void **state)
{
	char *dir = temporary_folder(), *path = path_join(dir, "steps.7.0");
	struct trace trace = {0};

	assert_int_equal(file_write(path,
				    span_of("call a gather 1 1 1 1 1 1 0\nindirect\nstep 1 kernel\n"
					    "call b scale 1 1 1 1 1 1 0\nstep 2 kernel\n"),
				    NULL),
			 0);
	trace_read(dir, NULL, &trace);
	assert_int_equal(trace.steps.len, 2);
	assert_true(trace.steps.items[0].indirect);
	assert_false(trace.steps.items[1].indirect);
	trace_release(&trace);
	tree_remove(dir);
	free(path);
	free(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_marked_step_is_indirect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
