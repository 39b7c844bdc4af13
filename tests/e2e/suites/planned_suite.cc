// A GoogleTest suite that does what the file `plan` in its folder says, one test a line:
// NAME BEHAVIOUR [ARGUMENT]. Two commits can so differ in behaviour without a compiler.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace
{

namespace fs = std::filesystem;
using std::string;

bool polluted = false;
int earlier_runs = 0; // of the current test, in this tree

string variable(const char *name)
{
	return getenv(name) ? getenv(name) : "";
}

int count_run(const string &name)
{
	auto tree = std::to_string(std::hash<string>()(fs::current_path().string()));
	auto counter = fs::path(variable("PLAN_STATE")) / (name + "." + tree);
	std::ofstream(counter, std::ios::app) << '.';
	return static_cast<int>(fs::file_size(counter)) - 1;
}

bool is_turn(const string &period)
{
	return earlier_runs % std::stoi(period) == 0;
}

void fail(const string &message)
{
	ADD_FAILURE() << message;
}

void fail_until_cached(const string &)
{
	auto entry = fs::path(variable("TRITON_CACHE_DIR")) / "kernel";
	if (fs::exists(entry))
		return;
	fs::create_directories(entry);
	fail("the fresh kernel is wrong");
}

void fail_without_sync(const string &)
{
	if (variable("CUDA_LAUNCH_BLOCKING") != "1")
		fail("read too early");
}

void fail_in_compile_pool(const string &)
{
	if (variable("TORCHINDUCTOR_COMPILE_THREADS") == "1")
		throw std::runtime_error("the block size is odd");
	throw std::runtime_error("a worker failed");
}

const std::map<string, void (*)(const string &)> behaviours = {
	{"pass", [](const string &) {}},
	{"skip", [](const string &) { GTEST_SKIP(); }},
	{"fail", fail},
	{"fail-every",
	 [](const string &n) {
		 if (is_turn(n))
			 fail("unlucky");
	 }},
	{"crash-every",
	 [](const string &n) {
		 if (is_turn(n))
			 raise(SIGSEGV);
	 }},
	{"exit", [](const string &) { _exit(7); }},
	{"near", [](const string &value) { EXPECT_NEAR(std::stod(value), 1.0, 1e-6); }},
	{"two-checks",
	 [](const string &n) {
		 EXPECT_TRUE(n.empty());
		 EXPECT_EQ(n, "one");
	 }},
	{"pollute", [](const string &) { polluted = true; }},
	{"victim", [](const string &) { EXPECT_FALSE(polluted); }},
	{"uses-gpu",
	 [](const string &) {
		 if (polluted)
			 fail("CUDA error: an illegal memory access was encountered");
	 }},
	{"cold", fail_until_cached},
	{"stale",
	 [](const string &) {
		 EXPECT_FALSE(fs::exists(fs::path(variable("TRITON_CACHE_DIR")) / "stale"));
	 }},
	{"unsynced", fail_without_sync},
	{"pooled", fail_in_compile_pool},
	{"seeded",
	 [](const string &) {
		 std::ofstream(fs::path(variable("PLAN_STATE")) / "seeds", std::ios::app)
			 << variable("NVFUSER_TEST_RANDOM_SEED") << '\n';
		 fail("unlucky seed");
	 }},
};

struct Planned : testing::Test {
	string name, behaviour, argument;
	void TestBody() override
	{
		earlier_runs = count_run(name);
		behaviours.at(behaviour)(argument);
	}
};

} // namespace

int main(int argc, char **argv)
{
	testing::InitGoogleTest(&argc, argv);
	std::ifstream plan("plan");
	int number = 0;
	for (string line; std::getline(plan, line);) {
		string name, behaviour, argument;
		std::istringstream words(line);
		words >> name >> behaviour >> std::ws;
		std::getline(words, argument);
		testing::RegisterTest("Plan", name.c_str(), nullptr, nullptr, "plan", ++number,
				      [=] {
					      auto *test = new Planned;
					      test->name = name, test->behaviour = behaviour,
					      test->argument = argument;
					      return test;
				      });
	}
	return RUN_ALL_TESTS();
}
