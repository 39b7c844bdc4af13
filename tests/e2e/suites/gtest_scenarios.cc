// One program for every GoogleTest scenario. $CASES lists its tests as "Suite.Name=action ...";
// $STEPS gives actions to the steps around them, as in "Suite.SetUp=fail env.TearDown=crash".
#include "actions.h"

#include <gtest/gtest.h>

static void act(const std::string &actions)
{
	for (const std::string &action : split(actions, '+')) {
		if (action == "fail")
			EXPECT_EQ(1, 2) << "100% a=b&c";
		else if (action == "fatal")
			FAIL() << "fatal";
		else if (action == "skip")
			GTEST_SKIP() << "no GPU here";
		else if (action == "succeed")
			SUCCEED();
		else if (action == "property")
			testing::Test::RecordProperty("speed", "42");
		else if (action == "death" || action == "threadsafe") {
			GTEST_FLAG_SET(death_test_style, action == "death" ? "fast" : action);
			EXPECT_DEATH(abort(), "");
		} else if (action == "faulty-child")
			EXPECT_EXIT((gpu("fake_launch", 700), exit(0)), testing::ExitedWithCode(0),
				    "");
		else if (action == "needs-gpu")
			EXPECT_EQ(gpu("fake_launch", 0) + gpu("cuCtxSynchronize", 0), 0);
		else
			EXPECT_TRUE(common_action(action)) << action;
	}
}

static void step(const std::string &name)
{
	for (const auto &[where, actions] : assignments("STEPS"))
		if (where == name)
			act(actions);
}

struct Scenario : testing::Test {
	std::string actions;

	explicit Scenario(std::string actions) : actions(std::move(actions))
	{
	}
	static std::string suite()
	{
		return testing::UnitTest::GetInstance()->current_test_suite()->name();
	}
	static void SetUpTestSuite()
	{
		step(suite() + ".SetUp");
	}
	static void TearDownTestSuite()
	{
		step(suite() + ".TearDown");
	}
	void TestBody() override
	{
		act(actions);
	}
};

struct Steps : testing::Environment {
	void SetUp() override
	{
		step("env.SetUp");
	}
	void TearDown() override
	{
		step("env.TearDown");
	}
};

static void add(const std::string &name, const std::string &actions)
{
	size_t dot = name.find('.');

	testing::RegisterTest(name.substr(0, dot).c_str(), name.substr(dot + 1).c_str(), nullptr,
			      nullptr, __FILE__, __LINE__,
			      [=]() -> Scenario * { return new Scenario(actions); });
}

int main(int argc, char **argv)
{
	puts("Banner.\n  NotATest");
	step("main.start");
	testing::InitGoogleTest(&argc, argv);
	for (const auto &[name, actions] : assignments("CASES"))
		add(name, actions);
	for (int i = 0; getenv("EMPTY") && i < atoi(getenv("EMPTY")); i++)
		add("Suite" + std::to_string(i / 100) + ".Empty" + std::to_string(i), "");
	testing::AddGlobalTestEnvironment(new Steps);
	if (getenv("NO_PRINTER")) {
		auto &listeners = testing::UnitTest::GetInstance()->listeners();

		delete listeners.Release(listeners.default_result_printer());
	}
	int status = RUN_ALL_TESTS();
	if (!GTEST_FLAG_GET(list_tests))
		step("main.end");
	return status;
}
