"""A script's failure is trunk's only if the same steps fail there, in the same rounds."""

import cxx
import pytest
from ctest_suites import define, entry
from repositories import branch_off
from step_scripts import BUILD, CALL, link_known, write_steps

# It fails, in the same words, for each name in the file `bad`.
CHOOSY = """
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
int main(int argc, char **argv) {
    std::ifstream bad("bad");
    for (std::string name; bad >> name;)
        if (name == (argc > 1 ? argv[1] : getenv("KIND")))
            return fputs("t.cc:5: error: check failed: got 3, expected 4\\n", stderr), 1;
    puts("OK");
}
"""
KINDS = "1024 4096 8192"
EACH = f"for k in {KINDS}; do"


def write_rounds(project, driver, steps):
    write_steps(project, driver.split(), steps)
    source = cxx.source("choosy.cc", CHOOSY)
    (project.path / "t").symlink_to(cxx.program("choosy", source))
    (project.path / "static").symlink_to(cxx.program("choosy-static", source, link=["-static"]))


def python_rounds(call):
    return f"{CALL}s = [{call} for k in {KINDS.split()}]\nos.system(':')\nassert not any(s), 'no'"


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("sh", f"sleep 0.01; {EACH} KIND=$k ./t || s=1; sleep 0.01; done; exit $s"),
        ("bash", f"{EACH} KIND=$k ./static || s=1; done; exec test -z $s"),
        ("sh", f"{EACH} ./static $k || s=1; done; exit $s"),
        (
            "sh",
            f'{EACH} KIND=$k ./t & p="$p $!"; done\nfor j in $p; do wait $j || s=1; done\nexit $s',
        ),
        (
            "bash",
            f"{EACH}\n(sleep 0.0$((RANDOM % 9)); KIND=$k ./t) & p+=($!)\ndone\n"
            "for j in ${p[@]}; do wait $j || s=1; done\nexit $s",
        ),
        (
            "sh",
            f"for k in $(seq 1001 1200) {KINDS}; do KIND=$k ./t >/dev/null || s=1; done; exit $s",
        ),
        (
            "sh",
            f"for k in $(seq 1000) {KINDS}; do KIND=$k ./static >/dev/null || s=1; done; exit $s",
        ),
        ("sh", f"{EACH}\n(KIND=$k ./t || true) | grep -q OK || s=1\ndone\nexit $s"),
        ("env -i sh", f"{EACH} KIND=$k ./t || s=1; done; exit $s"),
        ("python", python_rounds("subprocess.call('./t', env={'KIND': k})")),
        ("python", python_rounds("subprocess.call(['./static', k], close_fds=False)")),
        ("python", python_rounds("os.system(f'KIND={k} ./t')")),
    ],
)
def test_mending_one_round_does_not_excuse_another(project, driver, steps):
    write_rounds(project, driver, steps)
    project.write("bad", "4096")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}
    for bad in "1024", "8192", KINDS:
        project.write("bad", bad)
        project.run(*BUILD, "--", "ctest").expect(1)


def test_nor_does_dropping_it(project):
    write_rounds(project, "sh", "for k in $(cat kinds); do KIND=$k ./t || s=1; done; exit $s")
    project.write("kinds", KINDS)
    project.write("bad", "1024")
    branch_off(project)
    project.write("kinds", "4096 8192")
    project.write("bad", "4096")
    assert project.run(*BUILD, "--", "ctest").expect(1).verdicts == {"steps": "uncompared"}


def test_rounds_count_in_a_script_that_is_judged_by_its_output(project):
    write_rounds(project, "sh", f"{EACH} KIND=$k ./t; done; echo done")
    define(
        project,
        entry("steps", ["sh", "steps"], FAIL_REGULAR_EXPRESSION="error"),
        entry("other", "true"),
    )
    project.write("bad", "4096")
    branch_off(project)
    project.run(*BUILD, "--", "ctest").expect(0)
    project.write("bad", "1024")
    project.run(*BUILD, "--", "ctest").expect(1)


def test_a_poll_may_take_any_number_of_rounds(project):
    poll = "(sleep $(cat delay); echo up >log) &\nuntil grep -qs up log; do sleep 0.02; done"
    write_steps(project, ["sh"], f"{poll}\nrm log\n./known\nexit")
    project.write("delay", "0.05")
    branch_off(project)
    project.write("delay", "0.4")
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": "broken-on-trunk"}


def test_too_many_failed_steps_excuse_nothing(project):
    write_steps(project, ["sh"], "for k in $(seq 210); do ./known || s=1; done; exit $s")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(3).verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ('./check --op "$(cat op)" || s=1\nuname\nexit $s', "uncompared"),
        ('cmp "$(cat op)" all >log 2>&1 || true\n./check\nexit', "uncompared"),
        ("grep -q gemm op || echo none\n./check\nexit", "uncompared"),
        (
            "for op in gemm conv; do OP=$op ./select || s=1; done\nexit $s",
            "uncompared",
        ),
        ("for op in gemm conv; do OP=$op ./check || s=1; done\nexit $s", "broken-on-trunk"),
        ("./check || s=1\ncmp -s op want.xml || s=1\nexit $s", "uncompared"),
        ("./check --source $PWD -I$PWD/include\nexit", "broken-on-trunk"),
        (
            "./check\ncp op $$\nfor c in all want.xml; do cmp -s $c $$ || s=1; done\nexit $s",
            "uncompared",
        ),
        ("./check $$ $PWD/op\nexit", "broken-on-trunk"),
    ],
)
def test_another_step_may_fail_in_the_same_words(project, steps, verdict):
    write_steps(project, ["sh"], steps)
    check = "#!/usr/bin/env python\nassert 1 == 2, 'the output is wrong'"
    project.write("check", check, executable=True)
    select = check.replace("1 == 2", "__import__('os').environ['OP'] not in open('op').read()")
    project.write("select", select, executable=True)
    project.write("op", "gemm")
    project.write("want.xml", "gemm")
    branch_off(project)
    project.write("op", "conv")
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": verdict}


@pytest.mark.parametrize("known", ["./known", "./known --crash"])
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_further_step_may_fail_without_a_word(project, known, flags):
    write_steps(project, ["sh"], f"{known} || s=1\n./quiet $(cat words) || s=1\nexit $s")
    source = cxx.source("quiet.cc", "int main(int n, char **) { return n > 1; }")
    (project.path / "quiet").symlink_to(cxx.program(f"quiet{len(flags)}", source, link=flags))
    project.write("words", "")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}
    project.write("words", "fail")
    project.run(*BUILD, "--", "ctest").expect(1)


@pytest.mark.parametrize("end", ["Aborted", "Killed"])
def test_a_small_process_id_in_a_shells_message_is_noise(project, end):
    script = f'./known\necho "steps: line 3:   $(cat pid) {end}     ./unit"\nexit 134'
    write_steps(project, ["sh"], script)
    project.write("pid", "900")
    branch_off(project)
    project.write("pid", "35")
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


def test_a_secret_among_a_steps_words_is_not_stored(project):
    words = '--token "$(cat ../key) $(cat ../key)2" "redis://ci:$(cat ../key)@localhost"'
    write_steps(project, ["sh", "-e"], f"false {words}\nuname")
    project.write("../key", "hunter2Zq9xLmN4pTv8c")
    result = project.run("--no-reruns", "--", "ctest").expect(1)
    files = [file for file in result.out.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"hunter2" in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("pytest test_a.py || s=1\n./known || s=1\nexit $s", "broken-on-trunk"),
        ("set -e\npytest test_a.py\n./known", "uncompared"),
    ],
)
def test_a_step_is_not_blamed_for_what_a_suite_did_to_trunks_script(project, script, verdict):
    link_known(project)
    project.write("test_a.py", "def test_a(): assert 1 == 2\ndef test_b(): pass")
    project.write("ci.sh", f"#!/bin/sh\n{script}\n", executable=True)
    project.commit()
    project.run("--record", "--", "./ci.sh").expect(1)
    project.commit(branch="change")
    assert project.run("--", "./ci.sh").verdicts["./ci.sh"] == verdict
