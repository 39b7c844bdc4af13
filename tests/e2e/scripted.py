"""A GoogleTest program whose cases are shell commands, so that one compile serves many tests."""

import cxx

SOURCE = r"""
#include <gtest/gtest.h>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <unistd.h>

struct Scripted : testing::Test {
  std::string script;
  explicit Scripted(std::string text) : script(text) {}
  void TestBody() override {
    if (script == "pass") return;
    if (script == "crash") raise(SIGSEGV);
    if (script == "skip") GTEST_SKIP();
    if (script.rfind("nap ", 0) == 0) return (void)usleep(atoi(script.c_str() + 4) * 1000);
    ASSERT_EQ(system(script.c_str()), 0);
  }
};

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  std::ifstream cases("cases.txt");
  for (std::string name, script; cases >> name && getline(cases >> std::ws, script);)
    testing::RegisterTest("S", name.c_str(), nullptr, nullptr, "cases.txt", 1,
                          [=]() -> Scripted * { return new Scripted(script); });
  return RUN_ALL_TESTS();
}
"""


def suite(project, **cases):
    """Gives the program. Each case is a shell command, or pass, skip, crash or `nap MS`."""
    project.write("cases.txt", "".join(f"{name} {script}\n" for name, script in cases.items()))
    return cxx.program("scripted", cxx.source("scripted.cc", SOURCE), link=cxx.GTEST)


def passing(count, script="pass"):
    return {f"t{number}": script for number in range(count)}
