"""A script's failure is trunk's only if the same steps fail there, in the same rounds."""

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import write_lit, write_meson
from repositories import branch_off
from step_scripts import BUILD, CALL, link_known, write_steps

# It fails, in the same words, for each name in the file `bad`.
CHOOSY = """
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
int main(int argc, char **argv) {
    std::ifstream bad("bad");
    std::string kind = argc > 1 ? argv[1] : getenv("KIND");
    if (kind == "-") std::cin >> kind;
    for (std::string name; bad >> name;)
        if (name == kind)
            return fputs("t.cc:5: error: check failed: got 3, expected 4\\n", stderr), 1;
    puts("OK");
}
"""
KINDS = "1024 4096 8192"
EACH = f"for k in {KINDS}; do"
POOL = f"""{CALL}import multiprocessing, random, time
def run(k):
    time.sleep(random.random() / 20)
    return subprocess.call('./t', env={{'KIND': k, 'MASTER_PORT': str(os.getpid())}})
if __name__ == '__main__':
    pool = multiprocessing.get_context('METHOD').Pool(2)
    s = pool.map(run, {KINDS.split()}, 1)
    pool.close(), pool.join()
    assert not any(s), 'no'
"""
# Once the job in the file `first` has failed, the other is ended.
JOBS = f"""{CALL}first = int(open('first').read())
line = 'test $JOB = $(cat first) || exec sleep 9; exit 1'
jobs = [subprocess.Popen(['sh', '-c', line], env=os.environ | {{'JOB': j}}) for j in '01']
jobs[first].wait(), jobs[1 - first].terminate(), jobs[1 - first].wait()
raise RuntimeError('a job failed')
"""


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
        ("sh", f"{EACH}\n(KIND=$k ./t || true) | grep -q OK || s=1\ndone\nexit $s"),
        ("sh", f'{EACH} o=$(KIND=$k ./t || true); [ "$o" = OK ] || s=1; done; exit $s'),
        ("sh", f"sh -c '{EACH} KIND=$k ./t || touch log; done'\n! rm log 2>/dev/null"),
        ("sh", f"{EACH} echo $k >kind; ./t - <kind || s=1; done; exit $s"),
        *[("python", POOL.replace("METHOD", way)) for way in ("fork", "spawn")],
        (
            "sh",
            f"d=$(mktemp -d); {EACH} echo $k >$d/$(echo $k | tr 0-9 a-j); done\n"
            "for f in $d/*; do ./t - $f <$f || s=1; done; rm -r $d; exit $s",
        ),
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
    innocent = project.run(*BUILD, "--", "ctest")
    assert innocent.verdicts == {"steps": "broken-on-trunk"}
    assert innocent.status == (3 if driver == "python" else 0)
    for bad in "1024", "8192", KINDS:
        project.write("bad", bad)
        project.run(*BUILD, "--", "ctest").expect(1)


@pytest.mark.parametrize(
    "step",
    [
        "LOG=$PWD/$k.$$.$(date +%s%N) WORK=$(mktemp -ut case.XXXXXX) SEED=$(date +%N) KIND=$k ./t",
        "./t $k",
        "./t - <$k/kind",
        "(cd $k; cp ../bad .; cat kind | ../t -)",
    ],
)
@pytest.mark.parametrize(
    ("kinds", "bad", "verdict"),
    [
        ("4096 8192", "4096 8192", "uncompared"),
        ("8192", "8192", "uncompared"),
        ("1024 8192 4096", "1024 8192", "uncompared"),
        (f"512 {KINDS}", "1024 4096", "broken-on-trunk"),
        (KINDS, "4096", "broken-on-trunk"),
    ],
)
def test_a_change_may_add_move_drop_or_mend_rounds(project, step, kinds, bad, verdict):
    for kind in "512", *KINDS.split():
        project.write(f"{kind}/kind", kind)
    write_rounds(project, "sh", f"for k in $(cat kinds); do {step} || s=1; done; exit $s")
    project.write("kinds", KINDS)
    project.write("bad", "1024 4096")
    branch_off(project)
    project.write("kinds", kinds)
    project.write("bad", bad)
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": verdict}


@pytest.mark.parametrize("last", ["", "8192"])
def test_one_more_round_that_looks_alike_may_fail(project, last):
    loop = "for k in $(cat kinds); do echo $k | ./t - || s=1; sleep 0.02; done; exit $s"
    write_rounds(project, "sh", loop)
    project.write("kinds", f"1024 {last}")
    project.write("bad", "1024 4096")
    branch_off(project)
    project.write("kinds", f"1024 4096 {last}")
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": "uncompared"}


def test_rounds_may_differ_only_in_how_often_a_word_comes(project):
    write_rounds(project, "sh", "for k in 1,1,2 1,2,2; do KIND=$k ./t || s=1; done; exit $s")
    project.write("bad", "1,1,2")
    branch_off(project)
    project.write("bad", "1,2,2")
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": "uncompared"}


def test_the_ranks_of_mpirun_are_no_rounds(project):
    launcher = "mpirun --allow-run-as-root --oversubscribe -n 2 sh"
    write_steps(project, launcher.split(), "exec ./known")
    result = project.run("--no-reruns", "--", "ctest").expect(1)
    assert "(round " not in (result.out / "logs/1.log").read_text()


@pytest.mark.parametrize("runner", ["lit", "meson"])
def test_each_test_of_another_runner_has_its_own_rounds(project, runner):
    write_rounds(project, "sh", "for k; do KIND=$k ./choosy || s=1; done; exit $s")
    (project.path / "t").rename(project.path / "choosy")
    lines = {"a": "sh steps a1 a2", "b": "sh steps b1 b2", "c": "sh steps c1 c2", "ok": "true"}
    if runner == "lit":
        write_lit(project, **{name: f"RUN: cd %S/..; {line}" for name, line in lines.items()})
        words = [*BUILD, "--", "lit", "t"]
    else:
        folder = "workdir: meson.project_source_root()"
        write_meson(project, **{name: [line, folder] for name, line in lines.items()})
        project.call("meson", "setup", "build")
        words = ["--build", "meson setup build", "--", "meson", "test", "-C", "build"]
    project.write("bad", "a1 b1 c2")
    branch_off(project)
    project.write("bad", "a1 b2 c2")
    verdicts = [verdict for _, verdict in sorted(project.run(*words).expect(1).verdicts.items())]
    assert verdicts == ["broken-on-trunk", "uncompared", "broken-on-trunk"]


@pytest.mark.parametrize(("launcher", "status"), [("torchrun", 0), ("other", 1)])
def test_which_job_fails_first_is_chance_only_among_ranks(project, launcher, status):
    write_steps(project, ["python", launcher], "")
    project.write(launcher, JOBS)
    project.write("first", "0")
    branch_off(project)
    project.write("first", "1")
    project.run(*BUILD, "--", "ctest").expect(status)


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


@pytest.mark.parametrize(
    "loop",
    [
        "until grep -qs up log; do",
        "until cmp -s log log; do",
        "until cat log; do",
        "for i in $(seq 500); do cat log && break;",
        "for i in $(seq 500); do if cat log; then break; fi;",
    ],
)
def test_a_poll_may_take_any_number_of_rounds(project, loop):
    poll = f"(sleep $(cat delay); echo up >log) &\n{loop} sleep 0.02; done"
    write_steps(project, ["sh"], f"{poll}\nrm log\n./known\nexit")
    project.write("delay", "0.2")
    branch_off(project)
    project.write("delay", "0.3")
    assert project.run(*BUILD, "--", "ctest").verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(("count", "stopped"), [(210, False), (1010, True)])
def test_too_many_failed_steps_excuse_nothing(project, count, stopped):
    write_steps(project, ["sh"], f"for k in $(seq {count}); do ./known || s=1; done; exit $s")
    result = project.run("--no-reruns", "--", "ctest").expect(1)
    assert ('"stopped":true' in (result.out / "journal.jsonl").read_text()) == stopped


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
        ("./check 900$$ $PWD/op\nexit", "broken-on-trunk"),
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


def test_the_comment_names_the_step_that_fails_only_here(project):
    write_rounds(project, "sh", "./t fp16 || s=1\n./t bf16 || s=1\nexit $s")
    project.write("bad", "fp16")
    branch_off(project)
    project.write("bad", "bf16")
    summary = project.run(*BUILD, "--", "ctest").expect(1).summary
    assert "trunk is not shown to fail in the step `./t bf16`" in summary
