#include "support/unit.h"

#include "base/files.h"
#include "model/junit.h"

static void describe_case(void *context, const struct junit_case *test)
{
	buf_printf(context, "%s|%s|%s|%g|%d|%.*s\n", test->suite, test->id,
		   ending_names[test->ending], test->duration, test->failed_retries,
		   SPAN_ARGS(test->report));
}

/* A line for each case, or the error. */
static char *read_bytes(struct span bytes)
{
	char *folder = temporary_folder(), *path = path_join(folder, "a b.xml");
	struct buf seen = {0};
	struct error err;

	assert_int_equal(file_write(path, bytes, &err), 0);
	if (junit_read(path, describe_case, &seen, &err)) {
		assert_int_equal(err.kind, ERR_USAGE);
		buf_puts(&seen, err.message);
	}
	tree_remove(folder);
	free(folder);
	free(path);
	return buf_detach(&seen);
}

static void expect(const char *xml, const char *cases)
{
	char *seen = read_bytes(span_of(xml));

	assert_string_equal(seen, cases);
	free(seen);
}

static void expect_error(const char *xml, const char *part)
{
	char *seen = read_bytes(span_of(xml));

	assert_contains(seen, part);
	free(seen);
}

static void totals_above_what_is_listed_leave_an_unfinished_case(void **state)
{
	expect_error("<testsuite tests='5'><testcase name='a'/></testsuite>",
		     "a b.xml counts 4 more tests than it lists|unfinished");
	expect_error("<testsuites><testsuite errors='1'><testcase name='a'/></testsuite>"
		     "<testsuite><testcase name='b'><failure/></testcase></testsuite></testsuites>",
		     "1 more failure than");
	expect_error(
		"<testsuites tests='2'><testsuite tests='1'><testcase/></testsuite></testsuites>",
		"1 more test than");
	expect_error("<testsuite name='pytest' tests='2'/>", "2 more tests than");
	expect("<testsuite tests='3' skipped='2'><testcase name='a'/></testsuite>",
	       "|a|passed|0|0|\n");
	expect("<testsuite hostname='tbd' tests='9'><testcase name='a'/></testsuite>",
	       "|a|passed|0|0|\n");
	expect("<testsuite name='pytest' tests='9'><testcase name='a'/></testsuite>",
	       "pytest|a.py|passed|0|0|\n");
}

static void children_decide_the_result_not_the_totals(void **state)
{
	expect("<testsuites tests='1' failures='0'><testsuite name='outer'>"
	       "<testsuite name='inner'><testcase name='a' time='1,234.5'/></testsuite>"
	       "<testcase name='b' time='0,5'><skipped/><error/></testcase>"
	       "<testcase name='c' time='1E-07' status='disabled'/>"
	       "<testcase name='d' time='nan'><skipped message='later'/></testcase>"
	       "<testcase name='d'><failure message='one'>one!</failure>"
	       "<failure message='two'><![CDATA[<3>]]></failure></testcase>"
	       "</testsuite></testsuites>",
	       "inner|a|passed|1234.5|0|\n"
	       "outer|b|failed|0.5|0|\n"
	       "outer|c|skipped|1e-07|0|\n"
	       "outer|d|skipped|0|0|later\n"
	       "outer|d|failed|0|0|one!\ntwo\n<3>\n");
}

static void a_status_alone_decides_the_result(void **state)
{
	expect("<testsuite tests='7' failures='3' errors='1'>"
	       "<testcase name='a' status='FAILED'/>"
	       "<testcase name='b' status='error'><skipped/></testcase>"
	       "<testcase name='c' status='run' result='interrupted'/>"
	       "<testcase name='d' status='fail'><failure message='no'/></testcase>"
	       "<testcase name='e' status='Skipped'/>"
	       "<testcase name='f' status='passed'><failure/></testcase>"
	       "<testcase name='g' status='run' result='completed'/></testsuite>",
	       "|a|failed|0|0|status: FAILED\n"
	       "|b|failed|0|0|status: error\n"
	       "|c|failed|0|0|status: interrupted\n"
	       "|d|failed|0|0|no\n"
	       "|e|skipped|0|0|\n"
	       "|f|failed|0|0|\n"
	       "|g|passed|0|0|\n");
}

static void retries_keep_the_runners_result(void **state)
{
	expect("<testsuite><testcase name='a'><flakyFailure message='x'><stackTrace>x at y"
	       "</stackTrace></flakyFailure><flakyError/></testcase>"
	       "<testcase name='b'><failure/><rerunFailure message='z'/></testcase></testsuite>",
	       "|a|passed|0|2|x at y\n|b|failed|0|1|\n");
}

static void a_test_that_ctest_could_not_start_fails(void **state)
{
	expect("<testsuite><testcase name='a' classname='a' status='notrun'>"
	       "<skipped message='Unable to find executable'/></testcase>"
	       "<testcase name='b' classname='b' status='notrun'>"
	       "<skipped message='SKIP_RETURN_CODE=77'/></testcase>"
	       "<testcase name='DISABLED_c' classname='S' status='notrun'/></testsuite>",
	       "|a|failed|0|0|Unable to find executable\n"
	       "|b|skipped|0|0|SKIP_RETURN_CODE=77\n"
	       "|S.DISABLED_c|skipped|0|0|\n");
}

static void a_failure_outside_any_case_is_kept(void **state)
{
	expect("<testsuite name='s'><error message='no set-up'/></testsuite>",
	       "s|s|failed|0|0|no set-up\n");
}

static void pytest_cases_get_their_node_ids(void **state)
{
	expect("<testsuite name='pytest'>"
	       "<testcase classname='t.test_a.TestB.TestC' name='test_d[1.5]'/>"
	       "<testcase classname='Tests.test_a' name='test_e'/>"
	       "<testcase classname='v1.2.test_a.lower' file='v1.2/test_a.py' name='test_f'/>"
	       "<testcase classname='' name='t.test_broken'/></testsuite>",
	       "pytest|t/test_a.py::TestB::TestC::test_d[1.5]|passed|0|0|\n"
	       "pytest|Tests/test_a.py::test_e|passed|0|0|\n"
	       "pytest|v1.2/test_a.py::lower::test_f|passed|0|0|\n"
	       "pytest|t/test_broken.py|passed|0|0|\n");
}

static void a_googletest_may_be_named_like_its_suite(void **state)
{
	expect("<testsuites name='AllTests'><testcase classname='A' name='A'/></testsuites>",
	       "|A.A|passed|0|0|\n");
}

static void bytes_that_xml_forbids_are_read(void **state)
{
	expect("\n<?xml version='1.0'?><testsuite><testcase name='é\xff\x01'>"
	       "<failure>\x1b[31m&#27;&#xFFFE;&#233;&amp;#1;</failure></testcase></testsuite>",
	       "|é\\xff\\x01|failed|0|0|\x1b[31m\x1b\\ufffeé&#1;\n");
}

static void encodings_give_the_same_result(void **state)
{
	const char *latin = "<?xml version='1.0' encoding='UTF-16'?>\r\n"
			    "<testsuite><testcase name='caf\xe9'/></testsuite>";
	struct buf wide = {0};
	char *seen;

	expect(latin, "|café|passed|0|0|\n");
	expect("\xef\xbb\xbf<testsuite><testcase name='café'/></testsuite>", "|café|passed|0|0|\n");
	buf_puts(&wide, "\xff\xfe");
	for (const char *c = latin; *c; c++)
		buf_append(&wide, (char[]){*c, 0}, 2);
	seen = read_bytes(buf_span(&wide));
	assert_string_equal(seen, "|café|passed|0|0|\n");
	free(seen);
	buf_release(&wide);
}

static void bad_files_are_refused_with_their_line(void **state)
{
	struct buf deep = {0};

	expect_error("", "a b.xml is not a JUnit file: it is empty");
	expect_error("{}", "does not start with an XML tag");
	expect_error("<html/>", "neither testsuites nor testsuite");
	expect_error("\n<testsuite>\n<testcase name='a'>", "a b.xml:3: ");
	expect_error("<testsuite>\n<testcase name='a", "it is cut short");
	expect_error("<!DOCTYPE t [<!ENTITY e 'x'>]><testsuite name='&e;'/>", "DTD");
	for (int i = 0; i <= JUNIT_DEEPEST_NESTING; i++)
		buf_puts(&deep, "<testsuite>");
	expect_error(deep.data, "deeper than the limit of 100");
	buf_release(&deep);
}

static void reading_stops_at_the_first_test_past_the_limit(void **state)
{
	static const char two[] = "<testsuite><testcase name='a'/><testcase name='b'/></testsuite>";
	static const char more[] =
		"<testsuite><testcase name='a'/><testcase name='b'/><testcase name='c'/><<<";
	char *folder = temporary_folder(), *path = path_join(folder, "many.xml");
	struct buf seen = {0};
	struct error err;

	assert_int_equal(file_write(path, span_of(two), &err), 0);
	assert_int_equal(junit_read_at_most(2, path, describe_case, &seen, &err), 0);
	assert_int_equal(file_write(path, span_of(more), &err), 0);
	assert_int_equal(junit_read_at_most(2, path, describe_case, &seen, &err), -1);
	assert_non_null(strstr(err.message, "many.xml holds more than the limit of 2 tests"));
	assert_null(strstr(seen.data, "|c|"));
	tree_remove(folder);
	buf_release(&seen);
	free(folder);
	free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_stops_at_the_first_test_past_the_limit),
		cmocka_unit_test(totals_above_what_is_listed_leave_an_unfinished_case),
		cmocka_unit_test(children_decide_the_result_not_the_totals),
		cmocka_unit_test(a_status_alone_decides_the_result),
		cmocka_unit_test(retries_keep_the_runners_result),
		cmocka_unit_test(a_test_that_ctest_could_not_start_fails),
		cmocka_unit_test(a_failure_outside_any_case_is_kept),
		cmocka_unit_test(pytest_cases_get_their_node_ids),
		cmocka_unit_test(a_googletest_may_be_named_like_its_suite),
		cmocka_unit_test(bytes_that_xml_forbids_are_read),
		cmocka_unit_test(encodings_give_the_same_result),
		cmocka_unit_test(bad_files_are_refused_with_their_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
