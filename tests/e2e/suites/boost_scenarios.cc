// Every way in which a Boost.Test case can end. $STEPS gives actions to the cases that act, to
// suite.TearDown and to global.TearDown.
#include "actions.h"

#define BOOST_TEST_MODULE scenarios
#define BOOST_TEST_DYN_LINK
#include <boost/test/unit_test.hpp>

namespace utf = boost::unit_test;

static void act(const std::string &name)
{
	for (const auto &[where, actions] : assignments("STEPS"))
		if (where == name)
			for (const std::string &action : split(actions, '+'))
				BOOST_CHECK_MESSAGE(common_action(action), "it did " << action);
}

struct Global {
	void teardown()
	{
		act("global.TearDown");
	}
};
BOOST_TEST_GLOBAL_FIXTURE(Global);

static void tear_down()
{
	act("suite.TearDown");
}

static boost::test_tools::assertion_result never(utf::test_unit_id)
{
	return false;
}

// clang-format off
BOOST_AUTO_TEST_CASE(first) { act("first"); }

BOOST_AUTO_TEST_SUITE(outer, *utf::fixture([] {}, tear_down))
BOOST_AUTO_TEST_CASE(same, *utf::label("gpu") * utf::description("a \"note\"")) { act("outer/same"); }
BOOST_AUTO_TEST_SUITE(inner)
BOOST_AUTO_TEST_CASE(same) { act("outer/inner/same"); }
using types = std::tuple<int, std::pair<int, unsigned long>>;
BOOST_AUTO_TEST_CASE_TEMPLATE(typed, T, types) { act("typed"); }
BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_CASE(dependent, *utf::depends_on("first")) { act("dependent"); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(unmet, *utf::precondition(never))
BOOST_AUTO_TEST_CASE(inside) { BOOST_FAIL("it ran"); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(off, *utf::disabled()) { BOOST_FAIL("it ran"); }
BOOST_AUTO_TEST_CASE(unmet_case, *utf::precondition(never)) { BOOST_FAIL("it ran"); }
BOOST_AUTO_TEST_CASE(expected_failure, *utf::expected_failures(1)) { BOOST_CHECK(1 == 2); act("expected_failure"); }
BOOST_AUTO_TEST_CASE(unexpected_pass, *utf::expected_failures(1)) { BOOST_CHECK(true); }
BOOST_AUTO_TEST_CASE(warns) { BOOST_WARN(1 == 2); }
BOOST_AUTO_TEST_CASE(limited, *utf::timeout(1)) { act("limited"); }
BOOST_AUTO_TEST_CASE(last) { act("last"); }
