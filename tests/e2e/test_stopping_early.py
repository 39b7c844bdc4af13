"""A failure that trunk shares excuses nothing if it kept later steps from running."""

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import write_lit, write_meson
from repositories import branch_off

BUILD = ["--build", "true"]
KNOWN = "#include <gtest/gtest.h>\nTEST(A, Known) { EXPECT_EQ(2, 3); }\nTEST(A, Good) {}\n"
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


def link_known(project, name="plain", link=()):
    (project.path / "known").symlink_to(cxx.program(name, cxx.source("plain.cc", PLAIN), link=link))


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("{known}\ncmp got want", 3),
        ("{known} --abort\ncmp got want", 3),
        ("timeout 60 {known}\ncmp got want", 3),
        ('"$1"\ncmp got want', 3),
        ('first=$1\ncd . && "$first"\ncmp got want', 3),
        ("./inner\ncmp got want", 3),
        ("{known} --abort", 0),
        ("timeout 60 ./inner", 0),
        ("first={known}\n$first\nrm -f scratch", 0),
        ("if true; then\n{known}\nelse\nvalgrind {known}\nfi", 0),
    ],
)
def test_an_entry_whose_script_gives_up_at_a_failure_that_trunk_has(project, steps, status):
    known = cxx.program("plain", cxx.source("plain.cc", PLAIN))
    project.write("inner", f"#!/bin/sh\n{known}\n", executable=True)
    project.write("run", f"set -e\n{steps.format(known=known)}\n")
    # With a descriptor 10 from above, dash keeps its script as 11.
    start = ["bash", "-c", f"exec sh run {known} 10<inner"]
    define(project, entry("steps", start), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(status).verdicts == {
        "steps": "broken-on-trunk"
    }


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ('stop() { echo "$1"; exit 1; }\n./known || stop "unit failed"\ncmp got want', 3),
        ("./known --abort || { echo failed; exit 1; }\ncmp got want", 3),
        ("if ! ./known; then\n exit 1\nfi\ncmp got want", 3),
        ("for t in ./known cmp; do\n $t\n if [ $? != 0 ]; then exit 1; fi\ndone", 3),
        ("trap 'exit 1' ERR\n./known\ncmp got want", 3),
        ("source ./strict\n./known\ncmp got want", 3),
        ("set -e\necho ./known | while read -r t; do\n $t\ndone", 3),
        ("set -e\n./counting\ncmp got want", 3),
        ("set -e\n(\n ./known\n echo fine\n)\ncmp got want", 3),
        ("set -e\nxargs -n1 env <<<./known\ncmp got want", 3),
        ("printf '%s\\n' --abort later | xargs -n1 ./known", 3),
        ("set -e\nenv -i ./known\ncmp got want", 3),
        ("set -e\ntimeout 0.2 ./known --hang 1\ncmp got want", 3),
        ("source ./all", 3),
        ("printf '%s\\n' ./known uname | xargs -n1 env", 0),
        ("./counting", 0),
        ("[ -x ./known ] || exit 1\n./known || exit 1\necho fine", 0),
        ("grep -q x strict || echo none\n[ -e strict ] || exit 1\n./known", 0),
        ("if ! grep -q x strict; then A=1; fi\n[ -e strict ] || exit 1\nexec ./known", 0),
        ("case a in\na) ./known || exit 1;;\nb) cmp got want;;\nesac", 0),
        ("source ./strict\nset +e\n./known\ns=$?\ncd . || exit\nuname\nexit $s", 0),
        ("source ./helpers\ncount ./known\ncount uname\nexit $s", 0),
    ],
)
def test_a_script_gives_up_in_other_words_too(project, steps, status):
    link_known(project)
    project.write("all", "./known || exit 1\ncmp got want\n")
    project.write("strict", "set -e\n")
    project.write("helpers", 'count() { "$@" || s=1; }\n')
    project.write("counting", "#!/bin/sh\n./known || s=1\nuname\nexit $s\n", executable=True)
    project.write("steps", steps + "\n")
    define(project, entry("steps", ["bash", "steps"]), entry("other", "true"))
    branch_off(project)
    result = project.run(*BUILD, "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


FATAL = "execute_process(COMMAND {} COMMAND_ERROR_IS_FATAL ANY)\n"
CALL = "import os, subprocess, sys\n"


@pytest.mark.parametrize(
    ("driver", "steps", "status"),
    [
        ("make -f", "all:\n\t./known\n\tcmp got want", 3),
        ("cmake -E env make -f", "all: a b\na:\n\t./known\nb:\n\tcmp got want", 3),
        ("cmake -P", FATAL.format("./known") + FATAL.format("cmp got want"), 3),
        ("cmake -P", "foreach(step ./known false)\n" + FATAL.format("${step}") + "endforeach()", 3),
        ("cmake -P", "include(./macro)\nrun(./known)\n" + FATAL.format("cmp got want"), 3),
        (
            "cmake -P",
            FATAL.format("./known") + "if(NOT EXISTS a)\nmessage(FATAL_ERROR)\nendif()",
            3,
        ),
        ("ctest -S", FATAL.format("./known") + FATAL.format("cmp got want"), 3),
        ("cmake -P", FATAL.format("true") + FATAL.format("./known"), 0),
        ("cmake -P", "set(COMMAND ./known)\n" + FATAL.format("${COMMAND}"), 0),
        ("python", CALL + "sys.exit(subprocess.call('./known') or os.system('cmp got want'))", 3),
        ("python", CALL + "os.system('false'); os.system('true')\nassert 2 == 3, 'not equal'", 0),
        (
            "python",
            CALL + "sys.exit(max(p.wait() for p in [*map(subprocess.Popen, ['./known'] * 2)]))",
            0,
        ),
        ("sh -e", "python -c 'import os; os.system(\"./known\"); os._exit(1)'\ncmp got want", 3),
        ("python", CALL + "os.system('./known') and os._exit(1)", 3),
        ("python", CALL + "os.system('./known'); os.system('uname'); sys.exit(1)", 3),
        (
            "python",
            CALL + "with subprocess.Popen('cat', stdin=-1): subprocess.check_call('./known')",
            3,
        ),
        ("cmake -E env A=1 sh -e", "./known\ncmp got want", 3),
        ("cmake -E env A=1 sh -e", "./known --abort\ncmp got want", 3),
        ("cmake -E env A=1 sh -e", "uname\n./known", 0),
    ],
)
def test_so_may_a_driver_in_another_language(project, driver, steps, status):
    link_known(project)
    project.write("macro", "macro(run step)\n" + FATAL.format("${step}") + "endmacro()")
    (project.path / "steps").write_text(steps + "\n")
    define(project, entry("steps", [*driver.split(), "steps"]), entry("other", "true"))
    branch_off(project)
    result = project.run(*BUILD, "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize("start", ["pytest", "python -m pytest", "python -u -m pytest"])
def test_pytest_is_no_driver_of_the_programs_that_its_tests_start(project, start):
    project.write(
        "test_a.py", CALL + "def test_a(): assert 1 == 2\ndef test_b(): os.system('false')"
    )
    define(project, entry("unit", start.split()), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"unit": "broken-on-trunk"}


def test_an_entry_that_only_compiles_has_no_later_step(project):
    project.write("src/CMakeLists.txt", "project(p C)\nadd_library(known known.c)")
    project.write("src/known.c", "int x = y;")
    project.write(".gitignore", "built\nculprit-out\nTesting")
    define(project, entry("compiles", ["cmake", "--build", "built"]), entry("other", "true"))
    branch_off(project)
    project.call("cmake", "-S", "src", "-B", "built")
    result = project.run("--build", "cmake -S src -B built", "--", "ctest").expect(0)
    assert result.verdicts == {"compiles": "broken-on-trunk"}


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("pytest test_a.py\n./known", 0),
        (
            "pytest test_a.py\n[ -e data ] || { echo 'error: no data'; exit 1; }\npytest test_b.py",
            3,
        ),
        ("pytest test_a.py\nif ! ./known; then exit 1; fi\npytest test_b.py", 3),
        ("make", 3),
        ("python ci.py\necho $?", 3),
        ("python served.py\necho $?", 3),
    ],
)
def test_a_script_may_have_had_more_suites_to_start(project, script, status):
    steps = ["pytest test_a.py", "./known", "pytest test_b.py"]
    link_known(project)
    (project.path / "Makefile").write_text("\n\t".join(["all:", *steps]) + "\n")
    project.write("ci.py", f"{CALL}sys.exit(any(subprocess.call(s.split()) for s in {steps}))")
    project.write("served.py", f"{CALL}server = subprocess.Popen(['sleep', '5'])\nimport ci")
    project.write("ci.sh", f"#!/bin/sh -e\n{script}\n", executable=True)
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "def test_b(): pass")
    project.commit()
    project.run("--record", "--", "./ci.sh")
    project.write("test_b.py", "def test_b(): assert False")
    project.commit(branch="change")
    assert project.run("--", "./ci.sh").expect(status).verdicts == {"./ci.sh": "broken-on-trunk"}


@pytest.mark.parametrize(("rest", "status"), [("cmp got want", 3), ("echo done", 0)])
def test_or_at_one_that_a_sanitizer_finds(project, rest, status):
    flags = ["-fsanitize=address"]
    source = cxx.source("overrun.cc", "int main(int n, char **) { return (new int[1]())[n]; }")
    program = cxx.program("overrun", source, flags=flags, link=flags)
    define(project, entry("steps", f"set -e; {program}; {rest}"), entry("other", "true"))
    branch_off(project)
    project.run(*BUILD, "--", "ctest").expect(status)


DOUBLE_FREE = """
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <unistd.h>
int main(int argc, char **) {
    fputs("known.cc:5: error: check failed: got 3, expected 4\\n", stderr);
    std::thread(pause).detach();
    if (argc > 1) signal(SIGABRT, [](int) { _exit(1); });
    void *volatile block = malloc(5000), *volatile next = malloc(5000);
    free(block), free(block), free(next);
}
"""


@pytest.mark.parametrize(("flag", "status"), [("", 3), ("--catch", 1)])
def test_or_at_one_that_leaves_the_heap_locked(project, flag, status):
    program = cxx.program("locked", cxx.source("locked.cc", DOUBLE_FREE), link=["-pthread"])
    define(project, entry("steps", f"set -e; {program} {flag}; cmp a b"), entry("other", "true"))
    branch_off(project)
    assert "FAIL      steps" in project.run(*BUILD, "--", "ctest").expect(status).output


def test_an_entry_goes_on_past_its_excused_cases(project):
    program = cxx.program("known", cxx.source("known.cc", KNOWN), link=cxx.GTEST_MAIN)
    define(project, entry("steps", f"set -e; {program}; cmp got want"))
    project.write("got", "1")
    project.write("want", "1")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {
        "steps/A.Known": "broken-on-trunk"
    }
    project.write("got", "2")
    project.run(*BUILD, "--", "ctest").expect(3)


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ("set -e\n./known\ncmp got want", 3),
        ("./known --abort || exit 1\ncmp got want", 3),
        ("set -e\ngrep -q never steps || true\nuname\n./known", 0),
        ("./known || s=1\nuname\nexit $s", 0),
    ],
)
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_step_may_be_a_static_program(project, shell, steps, status):
    link_known(project, "plain_static", ["-static"])
    project.write("steps", steps + "\n")
    define(project, entry("steps", [shell, "steps"]), entry("other", "true"))
    branch_off(project)
    project.run(*BUILD, "--", "ctest").expect(status)


@pytest.mark.parametrize(
    ("steps", "status"),
    [("./known --hang 1\ncmp got want", 3), ("export A=1\n./known --hang 1", 0)],
)
def test_a_script_that_hangs_never_gets_to_its_later_steps(project, steps, status):
    link_known(project)
    project.write("steps", steps + "\n")
    define(project, entry("steps", ["sh", "steps"]), entry("other", "true"))
    branch_off(project)
    result = project.run(*BUILD, "--timeout", "1", "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


def test_a_rerun_that_passes_has_run_every_step(project, tmp_path):
    flake = f"sh -c 'echo >>{tmp_path}/runs; [ $(wc -l <{tmp_path}/runs) != 1 ]'"
    project.write("steps", f"set -e\n{flake}\nuname\n")
    define(project, entry("steps", ["sh", "steps"]), entry("other", "true"))
    project.configure(quarantine=[{"test": "steps", "reason": "it fails now and then"}])
    assert project.run("--", "ctest").expect(0).verdicts == {"steps": "unstable"}


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("RUN: %S/../known\nRUN: cmp got want", 3),
        ("RUN: %S/../known && cmp got want", 3),
        ("RUN: sh %S/../steps %S/../known", 3),
        ("RUN: uname\nRUN: %S/../known", 0),
        ("RUN: uname && %S/../known \\\nRUN: | grep -v 'a|b && c'\nCHECK-RUN: text", 0),
    ],
)
def test_a_lit_file_stops_at_its_first_failure(project, lines, status):
    link_known(project)
    project.write("steps", 'set -e\n"$1"\ncmp got want\n')
    write_lit(project, ok="RUN: true", last="RUN: %S/../known", steps=lines)
    branch_off(project)
    result = project.run(*BUILD, "--", "lit", "t").expect(status)
    assert set(result.verdicts.values()) == {"broken-on-trunk"}
    assert result.tests["my suite :: steps.txt"]["file"] == "t/steps.txt"
    assert "last.txt stopped" not in result.summary


@pytest.mark.parametrize(("steps", "status"), [("./known && uname", 3), ("uname && ./known", 0)])
def test_so_does_a_script_under_meson(project, steps, status):
    link_known(project)
    write_meson(project, steps=[steps, "workdir: meson.project_source_root()"], ok=["true"])
    branch_off(project)
    project.call("meson", "setup", "build")
    project.run("--build", "meson setup build", "--", "meson", "test", "-C", "build").expect(status)
