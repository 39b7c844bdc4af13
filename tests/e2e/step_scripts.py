"""A CTest entry that runs several steps, of which `./known` always fails."""

import cxx
from ctest_suites import define, entry
from repositories import branch_off

BUILD = ["--build", "true"]
FATAL = "execute_process(COMMAND {} COMMAND_ERROR_IS_FATAL ANY)\n"
CALL = "import os, subprocess, sys\n"
PLAIN = """
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
int main(int argc, char **) {
    fputs("known.cc:5: error: check failed: got 3, expected 4\\n", stderr);
    while (argc > 2) pause();
    return argc > 1 ? (abort(), 0) : 1;
}
"""


def link_known(project):
    (project.path / "known").symlink_to(cxx.program("plain", cxx.source("plain.cc", PLAIN)))


def write_steps(project, driver, steps):
    link_known(project)
    project.write("strict", "set -e\n")
    heed = "heed() { wait $1 || { kill $2; wait; return 1; }; wait $2; }"
    project.write("helpers", f'count() {{ "$@" || s=1; }}\n{heed}\n')
    project.write("all", "./known || exit 1\ncmp got want\n")
    project.write("inner", "#!/bin/sh\n./known\n", executable=True)
    project.write("counting", "#!/bin/sh\n./known || s=1\nuname\nexit $s\n", executable=True)
    project.write("macro", "macro(run step)\n" + FATAL.format("${step}") + "endmacro()")
    (project.path / "steps").write_text(steps + "\n")
    define(project, entry("steps", [*driver, "steps", "./known"]), entry("other", "true"))


def expect_stopped(project, words, build=BUILD):
    branch_off(project)
    result = project.run(*build, "--", *words).expect(3)
    assert set(result.verdicts.values()) == {"broken-on-trunk"}
    assert "stopped at a failure" in result.summary
    return result
