"""Suites that a script, a build target or a driver starts."""

import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import cxx
import pytest
from test_script_steps import KNOWN as GTEST

KNOWN = "def test_known(): assert 1 == 2\ndef test_fine(): pass\n"
USES_LIB = "import lib\ndef test_add(): assert lib.add(2, 2) == 4\n"


def script(project, body, shell="/bin/sh"):
    project.write(".gitignore", "*.log\n*.xml\nculprit-out\n__pycache__\n.pytest_cache\n.culprit\n")
    project.write("ci.sh", f"#!{shell}\n{body}\n", executable=True)


def two_suites(project, body):
    script(project, body)
    project.write("lib.py", "def add(a, b): return a + b")
    project.write("test_a.py", KNOWN)
    project.write("test_b.py", USES_LIB)
    project.commit()
    project.commit(branch="change")


def break_lib(project):
    project.write("lib.py", "def add(a, b): return a - b - 0")
    project.commit()


def suite_names(result):
    return [suite["name"] for run in result.report["runs"] for suite in run["suites"]]


def test_an_excused_suite_lets_the_script_go_on_and_a_new_failure_stops_it(project):
    two_suites(
        project,
        "set -e; echo x >>starts.log; pytest test_a.py; python -m pytest test_b.py; touch end.log",
    )
    result = project.run("--", "./ci.sh").expect(0)
    assert result.verdicts == {"test_a.py::test_known": "broken-on-trunk"}
    assert result.statuses["test_b.py::test_add"] == "passed"
    assert suite_names(result) == ["ci.sh", "ci.sh: pytest test_a.py", "ci.sh: pytest test_b.py"]
    assert result.report["runs"][0]["suites"][1]["started_by"] == "ci.sh"
    (project.path / "end.log").unlink()

    break_lib(project)
    result = project.run("--", "./ci.sh").expect(1)
    assert result.verdicts == {
        "test_a.py::test_known": "broken-on-trunk",
        "test_b.py::test_add": "new",
    }
    assert not (project.path / "end.log").exists()
    assert (project.path / "starts.log").read_text() == "x\nx\n"


def test_a_script_is_called_by_the_name_that_it_was_given(project):
    script(project, '[ "$0" = ./ci.sh ]')
    project.run("--", "./ci.sh").expect(0)


def test_the_scripts_own_failure_blocks_beside_an_excused_suite(project):
    two_suites(project, "set -e; pytest test_a.py; echo 'error: no wheel' >&2; exit 7")
    result = project.run("--", "./ci.sh").expect(1)
    assert result.verdicts["test_a.py::test_known"] == "broken-on-trunk"
    assert "no wheel" in result.tests["./ci.sh"]["cause"]["message"]


def test_a_dropped_status_blocks_only_a_steady_regression(project):
    two_suites(project, "pytest test_a.py test_b.py || true")
    project.write("test_a.py", KNOWN.replace("1 == 2", "1 == 3, 'another way'"))
    project.commit()
    result = project.run("--", "./ci.sh").expect(0)
    assert "let the failure pass" in result.tests["test_a.py::test_known"]["evidence"]
    break_lib(project)
    assert project.run("--", "./ci.sh").expect(1).verdicts["test_b.py::test_add"] == "new"


@pytest.mark.parametrize("edited", ["ci.sh", "settings", "Makefile"])
def test_a_live_trunk_run_excuses_nothing_when_the_change_chose_the_variables(project, edited):
    project.write("test_a.py", "import os\ndef test_a(): assert '1' not in os.environ['ON']")
    project.write("test_b.py", "def test_b(): pass")
    project.write("settings", "B=0")
    project.write("Makefile", "C=0\ntest:\n\tON=$(A)$(B)$(C) pytest\n")
    script(project, "A=0; . ./settings; export A B; make test")
    project.commit()
    file = project.path / edited
    file.write_text(file.read_text().replace("=0", "=1"))
    project.commit(branch="change")
    result = project.run("--", "./ci.sh").expect(1)
    assert result.verdicts == {"test_a.py::test_a": "uncompared"}
    assert f"`{edited}`" in result.tests["test_a.py::test_a"]["evidence"]


# What the script does before its suite, what the change does, and the file that ties them.
INDIRECT_CHOICES = {
    "added file": ("[ -e flags/on ] && export MODE=fused", "touch flags/on", "flags/on"),
    "added folder": ("[ -d new ] && export MODE=fused", "mkdir new; touch new/a", "new/a"),
    "removed file": (
        "export MODE=fused; for each in flags/*.sh; do . $each; done",
        "rm flags/plain.sh",
        "flags/plain.sh",
    ),
    "listed name": ("export MODE=$(ls flags | head -1)", "touch flags/fused", "flags"),
    "listing": ("ls flags | grep -q on && export MODE=fused", "touch flags/on", "flags"),
    "message": (
        "case $(git log -2 --format=%s) in *tune*) export MODE=fused; esac",
        "git checkout -qb tuned; git commit -q --allow-empty -m tune",
        "commit message",
    ),
    "helper": ("if sh flags/has.sh; then export MODE=fused; fi", "touch flags/on", "flags"),
    "built program": ("export MODE=$(./tool.log)", "echo 'echo fused' >tool.log", "tool.log"),
    "git": (
        "[ $(git show HEAD:flags/plain.sh) = on ] && export MODE=fused",
        "echo on >flags/plain.sh",
        "flags/plain.sh",
    ),
    "status": ("if ./tool.log; then export MODE=fused; fi", "echo true >tool.log", "tool.log"),
    "second call": (
        "./tool.log; ./tool.log >/dev/null; export MODE=fused; unset $(./tool.log)",
        "echo : >tool.log",
        "tool.log",
    ),
    "removed program": (
        "export MODE=fused; unset $(./tool.log); rm tool.log",
        "echo '#!/bin/sh' >tool.log",
        "tool.log",
    ),
    "removed text": (
        "export MODE=fused; unset $(cat tool.log); rm tool.log",
        "echo OTHER >tool.log",
        "tool.log",
    ),
    "left out": ("export MODE=fused; unset $(./tool.log)", "echo : >tool.log", "tool.log"),
    "library": (
        "case $(python -c \"import ctypes; print(ctypes.CDLL('./k.log').on())\") in\n"
        "1) export MODE=fused; esac",
        "echo 'int on() { return 1; }' | cc -shared -xc - -o k.log",
        "k.log",
    ),
}


def choosing_script(project, before, change):
    project.write("flags/other.sh", "")
    project.write("flags/has.sh", "[ $0 = ./ci.sh ] || ls flags | grep -q on")
    project.write("flags/plain.sh", "MODE=plain")
    project.write("tool.log", "echo plain", executable=True)
    project.write("test_a.py", "import os\ndef test_a(): assert os.getenv('MODE') != 'fused'")
    project.write("test_b.py", "def test_b(): pass")
    script(project, f"{before}\npytest test_*.py")
    project.commit()
    subprocess.run(change, shell=True, cwd=project.path, check=True)
    project.commit(branch="change")


@pytest.mark.parametrize("way", INDIRECT_CHOICES)
def test_the_change_may_choose_a_variable_without_editing_what_the_script_reads(project, way):
    before, change, file = INDIRECT_CHOICES[way]
    choosing_script(project, before, change)
    result = project.run("--", "./ci.sh").expect(1)
    assert f"the change's own `{file}`" in result.tests["test_a.py::test_a"]["evidence"]


def test_the_change_may_reach_a_script_through_links_names_and_modes(project):
    uses = {
        "through": ". ./through/set",
        "second": ". ./first",
        "entered": "cd entered; cd $OLDPWD",
        "asked": "readlink asked",
        "linked": "ln -s ../linked new/a.log; . new/a.log; rm new/a.log",
        "hard": "ln hard b.log; . ./b.log",
        "reopened": "uniq reopened",
        "runnable": "[ -x runnable ]",
        "filled": "[ -s filled ]",
        "unused": "[ -s unused ]",
    }
    links = {"through": "", "second": "", "entered": "", "asked": "/set"}
    for name in ("old/set", "new/set", "runnable"):
        project.write(name, "")
    (project.path / "first").symlink_to("second/set")
    project.write(
        "test_a.py",
        "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): self.fail()",
    )
    script(project, "")
    project.configure(
        suites=[
            {"name": name, "command": ["sh", "-c", f"{use}; python -m unittest test_a"]}
            for name, use in uses.items()
        ]
    )
    for side, folder in enumerate(["old", "new"]):
        for name, end in links.items():
            (project.path / name).unlink(missing_ok=True)
            (project.path / name).symlink_to(folder + end)
        for name in ("linked", "hard", "reopened", "unused"):
            project.write(name, f"side={folder}")
        (project.path / "runnable").chmod(0o755 if side else 0o644)
        project.write("filled", "x" * side)
        project.commit(branch="change" if side else None)
    tests = project.run("--no-reruns").expect(1).report["tests"]
    evidence = "\n".join(test.get("evidence") or "" for test in tests)
    assert set(re.findall("the change's own `(.*)`", evidence)) == uses.keys() - {"unused"}


def test_a_script_may_look_around_the_checkout_and_still_be_excused(project):
    choosing_script(
        project,
        "touch README; git status; git diff HEAD~; ls -lR; ./tool.log\n"
        "git log -1; for each in *.py; do echo $each; done\n"
        "export AT=$(git log -1 --format=%ct) TOP=$(git rev-parse --show-toplevel)\n"
        "commit=$(git rev-parse HEAD)\n[ -d flags ] && export A=1\n"
        "export MODE=fused OMP_NUM_THREADS=$((300 + 77))",
        "touch README test_c.py",
    )
    assert project.run("--", "./ci.sh").expect(0).verdicts == {
        "test_a.py::test_a": "broken-on-trunk"
    }


def test_a_script_may_choose_its_tests_by_a_message_and_a_listing(project):
    before = """git log -1 --format=%B | grep -q 'skip ci' && exit 0
        export MODE=fused; tests=$(ls *.py | grep -v slow)
        [ -z "$tests" ] && exit 0; pytest $tests || rc=1; exit $rc"""
    choosing_script(project, before, "touch test_c.py notes")
    project.run("--", "./ci.sh").expect(0)


@pytest.mark.parametrize(
    ("mode", "verdict"), [("echo fused", "broken-on-trunk"), ("./tool.log", "uncompared")]
)
def test_a_script_may_source_one_that_it_wrote_as_conda_run_does(project, tmp_path, mode, verdict):
    before = f"""{{ printf 'export LEVEL=%s MODE=' $((300 + 77)); {mode}; }} > {tmp_path}/activate
        . {tmp_path}/activate"""
    choosing_script(project, before, "echo echo fused > tool.log; echo >> test_b.py")
    assert project.run("--", "./ci.sh").verdicts == {"test_a.py::test_a": verdict}


def test_a_python_script_may_pick_a_variable_by_a_listing(project):
    project.write(
        "run.py",
        """
        import os, subprocess, sys
        mode = "fused" if "on" in os.listdir(".") else "plain"
        sys.exit(subprocess.call(f"MODE={mode} pytest test_a.py test_b.py", shell=True))
        """,
    )
    choosing_script(project, "python run.py; exit", "touch on")
    result = project.run("--", "./ci.sh").expect(1)
    assert "got its arguments and variables" in result.tests["test_a.py::test_a"]["evidence"]


def test_a_scripts_branches_are_nothing_against_a_suite_that_is_a_built_program(project):
    build = f"cp {cxx.program('known', cxx.source('known.cc', GTEST), link=cxx.GTEST_MAIN)} t.log"
    script(project, "if grep -q x ci.sh; then A=$(cat ci.sh | wc -l); fi; ./t.log | cat")
    project.commit()
    project.commit(branch="change")
    subprocess.run(build, shell=True, cwd=project.path, check=True)
    result = project.run("--build", build, "--no-reruns", "--", "./ci.sh").expect(0)
    assert result.verdicts == {"A.Known": "broken-on-trunk"}


def test_history_excuses_although_the_change_edits_the_script(project):
    script(project, "pytest test_a.py")
    project.write("test_a.py", KNOWN)
    project.commit()
    project.run("--record", "--", "./ci.sh")
    script(project, "# tidied\npytest test_a.py")
    project.commit(branch="change")
    result = project.run("--", "./ci.sh").expect(0)
    assert result.verdicts == {"test_a.py::test_known": "broken-on-trunk"}

    project.write("test_a.py", KNOWN.replace("pass", "assert 0"))
    project.commit()
    assert project.run("--", "./ci.sh").expect(1).verdicts == {
        "test_a.py::test_known": "broken-on-trunk",
        "test_a.py::test_fine": "new",
    }


def test_a_suite_that_cannot_start_on_a_plain_trunk_names_what_was_not_built(project):
    project.write("pkg/__init__.py", "open(__path__[0] + '/libnative.so').close()")
    project.write("drive.py", "import pkg, pytest\nraise SystemExit(pytest.main(['test_a.py']))")
    project.write("pkg/.gitignore", "*.so")
    (project.path / "pkg/libnative.so").write_bytes(b"\x7fELF")
    two_suites(project, "python drive.py")
    evidence = project.run("--", "./ci.sh").expect(1).tests["test_a.py::test_known"]["evidence"]
    assert "lacks the built `pkg/libnative.so`, so give --build" in evidence


def test_a_script_gets_the_native_status_when_trunk_takes_too_long(project):
    two_suites(project, "set -e; pytest test_a.py; touch published.log")
    result = project.run("--budget", "2", "--build", "sleep 5", "--", "./ci.sh")
    assert result.status in (1, 3), result.output
    assert not (project.path / "published.log").exists()


def test_the_script_gets_its_result_file_and_summary_line(project):
    two_suites(project, "pytest test_a.py --junitxml=r.xml >out.log; cp r.xml seen.xml")
    project.run("--", "./ci.sh").expect(0)
    assert "1 failed, 1 passed" in (project.path / "out.log").read_text()
    cases = ET.parse(project.path / "seen.xml").iter("testcase")
    assert {case.get("name"): case.find("failure") is None for case in cases} == {
        "test_known": False,
        "test_fine": True,
    }


@pytest.mark.parametrize(
    ("flags", "word", "status"), [("-s", "LEAK", 1), ("", "LEAK", 0), ("", "AT-EXIT", 1)]
)
def test_a_script_can_search_what_the_suite_would_have_printed(project, flags, word, status):
    project.write(
        "test_a.py",
        "import atexit\ndef test_it(): print('LEAK'), atexit.register(print, 'AT-EXIT')",
    )
    script = f"#!/bin/sh\npytest {flags} test_a.py | tee log\n! grep {word} log"
    project.write("ci.sh", script, executable=True)
    assert project.call("./ci.sh").returncode == status
    result = project.run("--", "./ci.sh").expect(status)
    assert result.statuses["test_a.py::test_it"] == "passed"


def test_listing_and_a_tests_own_framework_pass_through(project):
    project.write("inner/test_inner.py", "def test_meant_to_fail(): assert False")
    project.write(
        "test_outer.py",
        """
        import subprocess
        def test_outer(): assert subprocess.run(["pytest", "inner"]).returncode == 1
        """,
    )
    script(
        project,
        "set -e; pytest --version >v.log 2>&1; pytest -q --collect-only test_outer.py >list.log\n"
        "pytest test_outer.py",
    )
    result = project.run("--", "./ci.sh").expect(0)
    assert set(result.tests) == {"./ci.sh", "test_outer.py::test_outer"}
    assert "pytest" in (project.path / "v.log").read_text()
    assert "test_outer.py::test_outer" in (project.path / "list.log").read_text()


@pytest.mark.parametrize(
    "line",
    [
        'env -i PATH="$PATH" WANTED=yes pytest',
        "WANTED=yes timeout 60 python -m pytest",
        "echo test_a.py | WANTED=yes xargs pytest",
        "WANTED=yes python -c 'import subprocess as s; s.check_call([\"pytest\"])'",
    ],
    ids=["emptied environment", "timeout", "xargs", "driver"],
)
def test_a_suite_has_the_folder_and_variables_of_its_moment(project, line):
    project.write(
        "sub/test_a.py",
        """
        import os, resource
        def test_setting():
            assert os.environ["WANTED"] == "yes" and os.getcwd().endswith("/sub")
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 333
            assert os.umask(0) == 0o077
        def test_crash(): os.abort()
        def test_after(): pass
        """,
    )
    script(project, f"cd sub; ulimit -S -n 333; umask 077; {line}")
    result = project.run("--no-reruns", "--", "./ci.sh").expect(1)
    assert result.statuses["test_a.py::test_setting"] == "passed"
    assert result.statuses["test_a.py::test_after"] == "passed"
    assert result.tests["test_a.py::test_crash"]["cause"]["kind"] == "host-crash"


def test_suites_that_a_driver_starts_at_once_run_at_once(project):
    project.write(
        "test_a.py",
        """
        import os, time
        def test_meet():
            open(os.environ["ME"] + ".log", "w").close()
            while not (os.path.exists("a.log") and os.path.exists("b.log")): time.sleep(0.02)
        """,
    )
    script(project, "ME=a pytest & first=$!; ME=b pytest && wait $first")
    result = project.run("--timeout", "30", "--", "./ci.sh").expect(0)
    assert sorted(suite_names(result)) == ["ci.sh", "ci.sh: ME=a pytest", "ci.sh: ME=b pytest"]


def test_a_script_that_gives_up_on_its_suite_is_not_green(project):
    project.write("test_a.py", "import time\ndef test_a(): pass\ndef test_slow(): time.sleep(60)")
    script(project, "timeout 3 pytest; true")
    result = project.run("--", "./ci.sh")
    assert result.status in (1, 3), result.output
    assert "stopped waiting" in result.output


def test_a_suites_name_leaves_out_what_changes_from_run_to_run(project):
    project.write("test_a.py", "def test_a(): pass")
    script(project, 'PORT=5$$1 pytest --basetemp="$(mktemp -d)" --junitxml=r-$$0000.xml test_a.py')
    names = [suite_names(project.run("--", "./ci.sh").expect(0)) for _ in range(2)]
    assert names[0] == names[1] == ["ci.sh", "ci.sh: pytest test_a.py"]


def test_a_leading_assignment_is_a_variable(project):
    project.write("test_a.py", "import os\ndef test_a(): assert os.environ['DEV'] == 'a b'")
    result = project.run("--", "DEV=a b", "pytest").expect(0)
    assert result.statuses == {"test_a.py::test_a": "passed"}


def test_framework_command_keeps_a_script_opaque(project):
    project.write("test_a.py", "def test_a(): pass")
    script(project, "pytest")
    result = project.run("--framework", "command", "--", "./ci.sh").expect(0)
    assert result.statuses == {"./ci.sh": "passed"}


def test_a_container_is_named_as_a_place_that_we_cannot_follow(project):
    (project.path / "bin").mkdir()
    shutil.copy(shutil.which("true"), project.path / "bin/docker")
    script(project, "bin/docker run image pytest")
    assert "runs docker, where culprit cannot follow" in project.run("--", "./ci.sh").output


def test_filters_and_shards_choose_among_the_scripts_tests(project):
    project.write("test_a.py", "".join(f"def test_{n}(): pass\n" for n in range(8)))
    script(project, "pytest")
    chosen = project.run("--filter", "*test_3", "--", "./ci.sh").expect(0)
    assert set(chosen.tests) == {"./ci.sh", "test_a.py::test_3"}
    assert "no test" in project.run("--filter", "typo", "--", "./ci.sh").expect(2).stderr
    halves = [set(project.run("--shard", f"{n}/2", "--", "./ci.sh").tests) for n in (1, 2)]
    assert halves[0] & halves[1] == {"./ci.sh"}
    assert len(halves[0] | halves[1]) == 9


def test_a_program_that_was_let_pass_still_gives_away_its_secrets(project):
    project.write("key", "k3y-4c1d-9f7e-77aa")
    project.write("long", "l0ng-5b2e-" * 500)
    script(
        project,
        "cat ci.sh; HUB_TOKEN=$(cat key) cat key; echo; API_KEY=$(cat long) cat long; exit 1",
    )
    result = project.run("--", "./ci.sh").expect(1)
    stored = "".join(log.read_text() for log in result.out.glob("logs/*"))
    assert "exit 1\n***\n***" in stored


def test_a_program_that_was_let_pass_is_asked_about_again_when_it_is_another(project):
    tests = cxx.source("one.cc", "#include <gtest/gtest.h>\nTEST(One, Passes) {}\n")
    built = cxx.program("one", tests, link=cxx.GTEST_MAIN)
    script(project, f"cp /bin/true tool; ./tool; ./tool; cat {built} >tool; ./tool")
    assert project.run("--", "./ci.sh").expect(0).statuses["One.Passes"] == "passed"


def test_a_suite_whose_output_is_closed_still_returns_its_status(project):
    tests = cxx.source("one.cc", "#include <gtest/gtest.h>\nTEST(One, Passes) {}\n")
    script(project, f"{cxx.program('one', tests, link=cxx.GTEST_MAIN)} >&-")
    assert project.run("--", "./ci.sh").expect(0).statuses["One.Passes"] == "passed"


def test_a_read_counts_after_more_notes_than_their_pipe_holds(project):
    probes = f"for n in $(seq 2000); do [ -e {'x' * 100}$n ]; done"
    project.write("settings.sh", "MODE=old")
    two_suites(project, f"{probes}; . ./settings.sh; pytest test_a.py")
    project.write("settings.sh", "MODE=new")
    project.commit()
    result = project.run("--", "./ci.sh")
    assert result.verdicts["test_a.py::test_known"] == "uncompared"
    assert "settings.sh" in result.summary
