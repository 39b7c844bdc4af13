"""A failure that trunk shares excuses nothing if it kept later steps from running."""

import cxx
import pytest
from ctest_suites import define, entry
from described_suites import write_lit, write_meson
from repositories import branch_off
from step_scripts import BUILD, CALL, FATAL, PLAIN, expect_stopped, link_known, write_steps

KNOWN = "#include <gtest/gtest.h>\nTEST(A, Known) { EXPECT_EQ(2, 3); }\nTEST(A, Good) {}\n"


THEN = "subprocess.check_call(['cmp', 'got', 'want'])"


@pytest.mark.parametrize(
    "steps",
    [
        "set -e\n./known\ncmp got want",
        "set -e\n./known --crash\ncmp got want",
        "set -e\ntimeout 60 ./known\ncmp got want",
        'set -e\nfirst=$1\ncd . && "$first"\ncmp got want',
        "set -e\n./inner\ncmp got want",
        "set -e\n(\n ./known\n echo fine\n)\ncmp got want",
        "set -e\necho ./known | xargs -n1 env\ncmp got want",
        'stop() { echo "$1"; exit 1; }\n./known || stop "unit failed"\ncmp got want',
        "if ! ./known; then\n exit 1\nfi\ncmp got want",
        "if ./known; then cmp got want; else exit 1; fi",
        "./known; s=$?\nif [ $s = 0 ]; then cmp got want; s=$?; fi\nexit $s",
        "./known; s=$?\n[ $s = 0 ] && { cmp got want; s=$?; }\nexit $s",
        "for t in ./known 'cmp got want'; do\n $t || { s=1; break; }\ndone\nexit $s",
        "unit() {\n ./known\n}\nunit && cmp got want",
        ". ./strict\n./known\ncmp got want",
        ". ./all",
        "set -e\nA=--crash\n./known $A\ncmp got want\n./known --crash",
        "./known >log 2>&1 || true\ncat log\nif grep -q error log; then exit 1; fi\ncmp got want",
        "unit() {\n grep -q no strict || return\n cmp got want\n}\nunit\n./known",
        "./known && { echo fine; cmp got want; }",
        "(set -e; ./known; cmp got want) >log; s=$?\ncat log\nexit $s",
        "./known && cmp got want && echo OK >log\ngrep -qs OK log",
        "main() {\n unit && cmp got want\n}\nunit() {\n ./known\n}\nmain",
        "unit() {\n ./known\n}\nfor n in 1 2; do\n unit || exit 1\ndone",
        'BIN=${BIN:-./known}\n"$BIN" || exit 1\ncmp got want',
        "sleep 30 & p=$!\n./known || { kill $p; wait $p; exit 1; }\nkill $p\ncmp got want",
        "./known --crash && cmp got want\nexec test $? = 0",
        "L=60; bin=./known\ntimeout $L $bin || exit 1\ntimeout 60 cmp got want",
        "sleep 9 & q=$!\n./known & wait $! || s=1\n[ -z $s ] || exit 1\nwait $q",
        "sleep 9 & q=$!\n./known || { s=1; kill $q; :; }\nwait $q || s=1\nexit $s",
        "sleep 9 & p=$!\nsleep 9 & q=$!\n./known || { kill $p; exit 1; }\nkill $p\nwait $q",
        "sleep 9 & q=$!\n./known\ncase $? in 0) wait $q;; *) exit 1;; esac",
        "sleep 9 & q=$!\n./known & p=$!\ntrap 'kill $p $q' EXIT\nwait $p || exit 1\nwait $q",
        ". ./helpers\nsleep 9 & q=$!\n./known & p=$!\nheed $p $q\nexit $?",
    ],
)
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_script_that_gives_up_at_a_failure_that_trunk_has(project, shell, steps):
    write_steps(project, [shell], steps)
    expect_stopped(project, ["ctest"])


@pytest.mark.parametrize(
    "steps",
    [
        "set -e\n./known --crash",
        'export A=1\n"$@"',
        'BIN=${BIN:-./known}\n"$BIN"',
        "set -e\ntimeout 60 ./inner\nrm -f scratch",
        "set -e\nif true; then\n./known\nelse\nvalgrind ./known\nfi",
        "set -e\nyes | head -1\n./known",
        "main() {\n ./known\n}\nmain",
        "./counting",
        "[ -x ./known ] || exit 1\n./known || exit 1\necho fine",
        "if ! grep -q x strict; then A=1; fi\n[ -e strict ] || exit 1\nexec ./known",
        "case a in\na) ./known || exit 1;;\nb) cmp got want;;\nesac",
        "source ./strict\nset +e\n./known\ns=$?\ncd . || exit\nuname\nexit $s",
        "source ./helpers\n./known\ns=$?\nuname || s=1\nexit $s",
        "source ./helpers\ncount ./known\ncount uname\nexit $s",
        "trap s=1 ERR\n./known\n./known --crash\nuname\nexit $s",
        "printf '%s\\n' ./known uname | xargs -n1 env",
        "sleep 9 & p=$!\nsleep 9 & q=$!\n./known;s=$?\nkill $p;kill $q;echo;wait $p $q\nexit $s",
    ],
)
def test_a_script_that_leaves_nothing_out_is_excused(project, steps):
    write_steps(project, ["bash"], steps)
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("bash", "trap 'exit 1' ERR\n./known\ncmp got want"),
        ("bash", "set -e\n./counting\ncmp got want"),
        # With a descriptor 10 from above, dash keeps its script as 11.
        ("bash", "exec sh all 10<inner"),
        ("setsid -w sh -e", "./known\ncmp got want"),
        ("bash", "script -qec 'sh all' /dev/null"),
        ("awk -f", 'BEGIN { if (system("./known")) exit 1; exit system("cmp got want") }'),
        ("bash", "find all -exec sh {} +"),
        ("cmake -E env A=1 sh -e", "./known --crash\ncmp got want"),
        ("python", CALL + "sys.exit(subprocess.call('./known') or os.system('cmp got want') > 0)"),
        (
            "python",
            CALL + "del os.environ['LD_PRELOAD']\nassert not os.system('sh all'), os.system(':')",
        ),
        ("python", CALL + "subprocess.call('./known') and os._exit(1)\n" + THEN),
        (
            "python",
            CALL
            + "with subprocess.Popen('cat', stdin=-1):\n subprocess.check_call('./known')\n"
            + THEN,
        ),
        (
            "python",
            CALL + "other = subprocess.Popen('true')\nsys.exit(subprocess.call(['sh', 'all']))",
        ),
    ],
)
def test_so_may_a_driver_in_another_language(project, driver, steps):
    write_steps(project, driver.split(), steps)
    expect_stopped(project, ["ctest"])


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("cmake -P", FATAL.format("./known") + FATAL.format("cmp got want")),
        ("cmake -P", "include(./macro)\nrun(./known)\n" + FATAL.format("cmp got want")),
        (
            "cmake -P",
            FATAL.format("./known") + "file(READ got n)\nif(n GREATER 1)\nfail()\nendif()",
        ),
        ("make -f", "check:\n\t./known\n\tcmp got want"),
        ("cmake -E env make -f", "check: a b\na:\n\t./known\nb:\n\tcmp got want"),
        ("ctest -S", FATAL.format("./known") + FATAL.format("cmp got want")),
    ],
)
def test_or_a_build_tool(project, driver, steps):
    write_steps(project, [], steps)
    define(project, entry("steps", [*driver.split(), "steps"]), entry("other", "true"))
    expect_stopped(project, ["ctest"])


@pytest.mark.parametrize(
    ("driver", "steps"),
    [
        ("cmake -P", "set(COMMAND ./known)\n" + FATAL.format("${COMMAND}")),
        ("python", CALL + "os.system('true')\nassert 2 == 3, 'not equal'"),
    ],
)
def test_a_driver_that_leaves_nothing_out_is_excused(project, driver, steps):
    write_steps(project, [], steps)
    define(project, entry("steps", [*driver.split(), "steps"]), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"steps": "broken-on-trunk"}


@pytest.mark.parametrize(
    "steps",
    [
        "pytest -x test_a.py",
        "sh -c './known; kill $$'\nuname",
        "./static\nuname",
        "timeout 0.2 ./known --hang 1\n./known",
        "printf '%s\\n' --crash later | xargs -n1 ./known",
        "python -c \"import os; os.system('./known'); os.system('uname'); exit(1)\"\nuname",
    ],
)
def test_a_step_may_be_static_or_end_in_any_way(project, steps):
    write_steps(project, ["sh", "-e"], steps)
    static = cxx.program("static", cxx.source("plain.cc", PLAIN), link=["-static"])
    (project.path / "static").symlink_to(static)
    project.write("test_a.py", "def test_a(): assert 1 == 2\ndef test_b(): pass")
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(3).verdicts == {"steps": "broken-on-trunk"}


JOBS = f"""{CALL}import concurrent.futures as futures, multiprocessing
def job(program): assert subprocess.call(program) == 0, 'a job failed'
JOBS = ['./known', 'true', 'true']
if __name__ == '__main__':
    """
POOL = "list(futures.ProcessPoolExecutor(1, multiprocessing.get_context('{}')).map(job, JOBS))"


@pytest.mark.parametrize(
    "line",
    [
        "for p in [*map(subprocess.Popen, ['./known', ['sleep', '9']])]: assert not p.wait(), 'no'",
        "assert not any([p.wait() for p in [*map(subprocess.Popen, JOBS)]]), 'a job failed'",
        "list(futures.ThreadPoolExecutor(1).map(job, JOBS))",
        "try: subprocess.check_call(['git', 'show', 'x'])\n    finally: os.system(':')",
        "assert not subprocess.Popen(['./known', '--hang', '1'], stderr=-1).stderr.read(1), 'no'",
        "p = multiprocessing.get_context('forkserver').Process(target=sys.exit, args=[1])\n"
        "    p.start(), p.join()\n    good = not p.exitcode\n    assert good, 'a job failed'",
        *map(POOL.format, ["fork", "spawn", "forkserver"]),
    ],
)
def test_a_driver_may_have_ended_or_never_started_other_jobs(project, line):
    write_steps(project, ["python"], JOBS + line)
    expect_stopped(project, ["ctest"])


def test_a_script_that_is_judged_by_its_output_may_stop_early_and_exit_0(project):
    write_steps(project, [], "./known --crash && cmp got want && echo ALL PASSED\necho done")
    project.write("green", "if ./known 2>/dev/null; then exit 77; fi\nexec echo ok")
    define(
        project,
        entry("steps", ["sh", "steps"], PASS_REGULAR_EXPRESSION="ALL PASSED"),
        entry("green", ["sh", "green"], FAIL_REGULAR_EXPRESSION="status"),
    )
    assert expect_stopped(project, ["ctest"]).statuses["green"] == "passed"


@pytest.mark.parametrize(
    ("inner", "steps"),
    [
        ("sh", "if ./known; then cmp got want && echo OK; fi"),
        ("sh", "./known || exit 0\ncmp got want && echo OK"),
        ("sh", "set -e\n./known\ncmp got want && echo OK"),
        ("python", CALL + "os.system('./known') or os.system('cmp got want && echo OK')"),
        ("python - <", CALL + "os.system('./known') or print('OK')\nos.system('rm -f scratch')"),
        ("cmake -P", "execute_process(COMMAND ./known)\nreturn()\n" + FATAL.format("echo OK")),
    ],
)
@pytest.mark.parametrize("caller", ["sh", "python"])
def test_so_may_an_inner_script_whose_caller_reads_its_log(project, caller, inner, steps):
    write_steps(project, [], steps)
    project.write("by.sh", f"{inner} steps >log 2>&1 || true\ncat log\ngrep -q OK log")
    project.write(
        "by.python",
        f"{CALL}log = subprocess.getoutput('{inner} steps || true')\nassert 'OK' in log, log",
    )
    define(project, entry("steps", [caller, f"by.{caller}"]), entry("other", "true"))
    expect_stopped(project, ["ctest"])


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("./env/bin/conda >log", 0),
        ("./bin/logging", 3),
        ("./bin/probe >log", 3),
        ("./bin/probe", 0),
        ("python -c \"import os; os.system('false')\"", 0),
        ("make clean 2>/dev/null || true", 0),
        ("env -i PATH=/usr/bin timeout 9 date >/dev/null", 0),
        ("sh all || true", 3),
    ],
)
def test_a_helper_may_try_what_fails_unless_it_is_read_or_runs_tests(project, step, status):
    write_steps(project, ["sh"], f"{step}\n./known --crash")
    for name in "./env/bin/conda", "bin/probe":
        project.write(name, "#!/bin/sh\nif cmp -s all strict; then uname; fi", executable=True)
    project.write("bin/logging", "#!/bin/sh\n./known >log 2>&1 && uname\ntrue", executable=True)
    branch_off(project)
    result = project.run(*BUILD, "--", "ctest").expect(status)
    assert result.verdicts == {"steps": "broken-on-trunk"}


def test_a_helper_is_none_if_the_test_fails_on_what_it_wrote(project):
    write_steps(project, ["sh"], "sh quiet\necho 'error: no result'\ncmp result want")
    project.write("quiet", "./known 2>/dev/null || exit 0\ncp want result")
    expect_stopped(project, ["ctest"])


def test_a_script_in_a_test_that_passes_is_nothing_to_another(project):
    write_steps(project, [], "if ./known; then uname; fi")
    write_lit(project, a="RUN: cd %S/..; sh steps", b="RUN: %S/../known")
    branch_off(project)
    result = project.run(*BUILD, "--", "lit", "-j1", "--order=lexical", "t").expect(0)
    assert result.verdicts == {"my suite :: b.txt": "broken-on-trunk"}


@pytest.mark.parametrize("start", ["pytest", "python -m pytest", "python -u -m pytest"])
def test_pytest_is_no_driver_of_the_programs_that_its_tests_start(project, start):
    children = "os.system('cmp -s test_a.py x && uname; true'); os.system('false')"
    project.write("test_a.py", f"{CALL}def test_a(): assert 1 == 2\ndef test_b(): {children}")
    define(project, entry("unit", start.split()), entry("other", "true"))
    branch_off(project)
    assert project.run(*BUILD, "--", "ctest").expect(0).verdicts == {"unit": "broken-on-trunk"}


def test_a_script_is_no_test_runner_by_its_name(project):
    write_steps(project, ["python", "./unittest"], "")
    project.write("unittest", CALL + "subprocess.check_call('./known')\n" + THEN)
    expect_stopped(project, ["ctest"])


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
        ("pytest test_a.py\nif ./known; then pytest test_b.py; else exit 1; fi", 3),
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


DOUBLE_FREE = """
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <unistd.h>
int main() {
    fputs("known.cc:5: error: check failed: got 3, expected 4\\n", stderr);
    std::thread(pause).detach();
    void *volatile block = malloc(5000), *volatile next = malloc(5000);
    free(block), free(block), free(next);
}
"""


@pytest.mark.parametrize("steps", ["./overrun", "./locked"])
def test_a_step_may_end_in_a_sanitizer_or_with_the_heap_locked(project, steps):
    flags = ["-fsanitize=address"]
    source = cxx.source("overrun.cc", "int main(int n, char **) { return (new int[1]())[n]; }")
    (project.path / "overrun").symlink_to(cxx.program("overrun", source, flags=flags, link=flags))
    locked = cxx.program("locked", cxx.source("locked.cc", DOUBLE_FREE), link=["-pthread"])
    (project.path / "locked").symlink_to(locked)
    write_steps(project, ["sh", "-e"], f"{steps}\ncmp got want")
    expect_stopped(project, ["ctest"])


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
    "lines",
    [
        "RUN: %S/../known\nRUN: cmp %S/../got %S/../want",
        "RUN: cd %S/.. && ./known && cmp got want",
        "RUN: cd %S/..; sh all",
    ],
)
def test_a_lit_file_stops_at_its_first_failure(project, lines):
    write_steps(project, [], "")
    last = "RUN: uname && %S/../known \\\nRUN: | grep -v 'a|b && c'\nCHECK-RUN: text"
    write_lit(project, ok="RUN: true", last=last, steps=lines)
    result = expect_stopped(project, ["lit", "t"])
    assert result.tests["my suite :: steps.txt"]["file"] == "t/steps.txt"
    assert "last.txt stopped" not in result.summary


def test_two_lit_suites_may_have_files_of_one_name(project):
    link_known(project)
    write_lit(project, ok="RUN: true", same="RUN: %S/../known")
    project.write("u/lit.cfg", (project.path / "t/lit.cfg").read_text().replace("my suite", "u"))
    project.write("u/same.txt", "RUN: true\nRUN: true")
    branch_off(project)
    result = project.run(*BUILD, "--", "lit", "t", "u").expect(0)
    assert result.verdicts == {"my suite :: same.txt": "broken-on-trunk"}


def test_a_script_under_meson_may_stop_early_too(project):
    link_known(project)
    steps = ["./known && cmp got want", "workdir: meson.project_source_root()"]
    write_meson(project, steps=steps, ok=["true"])
    project.call("meson", "setup", "build")
    build = ["--build", "meson setup build"]
    expect_stopped(project, ["meson", "test", "-C", "build"], build)
