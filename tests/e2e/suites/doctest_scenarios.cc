// $CASES lists the tests as "name=action ...". An action may be a decorator: skip or may-fail.
// $STEPS gives actions to run.start, run.end, NAME.before and NAME.after.
#include "actions.h"

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

static const auto cases = assignments("CASES");

static void act(const std::string &action)
{
	if (action == "fail")
		CHECK(1 + 1 == 3);
	else if (action == "fatal")
		FAIL("fatal & <final>");
	else if (action == "warn")
		WARN(1 == 2);
	else if (action == "sections") {
		SUBCASE("good")
		{
			CHECK(true);
		}
		SUBCASE("bad")
		{
			INFO("the context");
			REQUIRE(2 < 1);
		}
	} else if (action != "may-fail" && action != "skip")
		REQUIRE(common_action(action));
}

static void run_current()
{
	for (const std::string &action :
	     split(cases[doctest::getContextOptions()->currentTest->m_line - 1].second, '+'))
		act(action);
}

struct Steps : doctest::ConsoleReporter {
	std::ostringstream unseen;
	std::string name;

	explicit Steps(const doctest::ContextOptions &options) : ConsoleReporter(options, unseen)
	{
	}
	void test_run_start() override
	{
		common_step("run.start");
	}
	void test_case_start(const doctest::TestCaseData &test) override
	{
		ConsoleReporter::test_case_start(test);
		common_step((name = test.m_name) + ".before");
	}
	void test_case_end(const doctest::CurrentTestCaseStats &) override
	{
		common_step(name + ".after");
	}
	void test_run_end(const doctest::TestRunStats &) override
	{
		common_step("run.end");
	}
};
REGISTER_LISTENER("steps", 1, Steps);

static const bool registered = [] {
	for (unsigned i = 0; i < cases.size(); i++)
		doctest::detail::regTest(
			doctest::detail::TestCase(
				run_current, __FILE__, i + 1,
				doctest_detail_test_suite_ns::getCurrentTestSuite()) *
			cases[i].first.c_str() * doctest::skip(cases[i].second == "skip") *
			doctest::may_fail(cases[i].second.find("may-fail") == 0));
	return true;
}();
