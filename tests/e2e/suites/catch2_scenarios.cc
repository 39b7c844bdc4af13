// Catch2 2 or 3. $CASES lists the tests as "name[tags]=action ...". $STEPS gives actions to
// run.start, run.end, NAME.before and NAME.after.
#include "actions.h"

#ifdef CATCH2_V3
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using Listener = Catch::EventListenerBase;
#else
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#include <catch2/catch.hpp>
using Listener = Catch::TestEventListenerBase;
#endif
#include <iostream>
#include <list>

static void act(const std::string &action)
{
	if (action == "fail")
		CHECK(1 + 1 == 3);
	else if (action == "fatal")
		FAIL("fatal & <final>");
	else if (action == "cout")
		std::cout << "said through cout" << std::endl;
	else if (action == "sections") {
		SECTION("good")
		{
			CHECK(true);
		}
		SECTION("bad")
		{
			INFO("the context");
			REQUIRE(2 < 1);
		}
	}
#ifdef CATCH2_V3
	else if (action == "skip")
		SKIP("no GPU here");
#endif
	else
		REQUIRE(common_action(action));
}

struct Scenario : Catch::ITestInvoker {
	std::string actions;

	explicit Scenario(std::string actions) : actions(std::move(actions))
	{
	}
	void invoke() const override
	{
		for (const std::string &action : split(actions, '+'))
			act(action);
	}
};

struct Steps : Listener {
	using Listener::Listener;
	std::string name;

	void testRunStarting(const Catch::TestRunInfo &) override
	{
		common_step("run.start");
	}
	void testCaseStarting(const Catch::TestCaseInfo &test) override
	{
		common_step((name = test.name) + ".before");
	}
	void testCaseEnded(const Catch::TestCaseStats &) override
	{
		common_step(name + ".after");
	}
	void testRunEnded(const Catch::TestRunStats &) override
	{
		common_step("run.end");
	}
};
CATCH_REGISTER_LISTENER(Steps)

static const bool registered = [] {
	static std::list<std::string> kept;

	for (const auto &[label, actions] : assignments("CASES")) {
		size_t tags = std::min(label.find("[", label.find('|') + 1), label.size());
		std::string name = label.substr(0, tags);
#ifdef CATCH2_V3
		auto invoker =
			Catch::Detail::unique_ptr<Catch::ITestInvoker>(new Scenario(actions));
#else
		auto invoker = new Scenario(actions);
#endif
		Catch::AutoReg(std::move(invoker), CATCH_INTERNAL_LINEINFO, "",
			       {kept.emplace_back(name), kept.emplace_back(label.substr(tags))});
	}
	return true;
}();
