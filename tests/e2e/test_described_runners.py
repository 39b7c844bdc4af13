"""The runners that configs/runners describes, checked against the runners themselves."""

import pytest
from described_suites import (
    F,
    P,
    S,
    actor,
    boost,
    boost_statuses,
    cargo_statuses,
    lit_statuses,
    meson_statuses,
    write_cargo,
    write_lit,
    write_meson,
)
from native_suites import ONCE, case_statuses, entries, junit_statuses, kinds, log_of, use_fake_gpu
from repositories import branch_off

CRASH = "unsafe { *(8 as *mut i32) = 1 }"


def run_boost(project, steps, *flags, options=ONCE):
    return project.run(*options, "--", boost(), *flags, env={"STEPS": steps, "PIDS": "pids"})


@pytest.mark.parametrize(
    ("steps", "flags", "jobs"),
    [
        ("outer/same=no+say typed=throw limited=hang last=child-ends-with:0", [], "1"),
        ("first=no expected_failure=no", [], "2"),
        ("outer/same=no", ["-t", "@gpu", "--run_test=off", "--run_test=outer/dep*"], "2"),
        ("", ["--run_test=!outer", "-l", "all", "--", "--help"], "1"),
    ],
)
def test_boost_agrees_with_itself(project, steps, flags, jobs):
    own = flags[: flags.index("--")] if "--" in flags else flags
    native = boost_statuses(project, *own, env={"STEPS": steps.split(" last")[0]})
    result = run_boost(project, steps, *flags, options=(*ONCE, "-j", jobs))
    assert len(result.statuses) == 14
    assert result.statuses == dict.fromkeys(result.statuses, S) | native
    assert result.status == (F in native.values())


@pytest.mark.parametrize("flags", [[], ["--run_test=!warns"], ["-f", "JUNIT", "-k", "j.xml"]])
def test_boost_goes_on_after_a_crash_or_a_fault(project, flags):
    use_fake_gpu(project)
    result = run_boost(project, "limited=no+say+null last=exit outer/same=fault", *flags).expect(1)
    assert list(kinds(result)) == ["outer/same", "limited", "last"]
    assert result.tests["outer/same"]["cause"]["kind"] == "illegal-access"
    assert result.statuses["outer/dependent"] == P
    assert "said by the test" in log_of(result, "limited")
    assert "it did no" in log_of(result, "limited")
    if "JUNIT" in flags:
        assert junit_statuses(project.path / "j.xml")["limited"] == F
    else:
        assert result.tests["limited"]["cause"]["file"].endswith("actions.h")


def test_a_boost_case_that_depends_on_a_crash_is_skipped(project):
    result = run_boost(project, "first=crash").expect(1)
    assert (list(kinds(result)), result.statuses["outer/dependent"]) == (["first"], S)
    assert "not-run" not in result.statuses.values()


@pytest.mark.parametrize(
    "step",
    ["suite.TearDown=no", "global.TearDown=no", "last=status-at-exit:201", "last=crash-at-exit"],
)
def test_a_boost_failure_outside_the_cases_is_not_hidden_by_one(project, step):
    result = run_boost(project, f"outer/same=no {step}").expect(1)
    assert (list(case_statuses(result).values()).count(F), len(entries(result))) == (1, 1)


def test_boost_on_trunk(project):
    project.write(".gitignore", "t\nculprit-out")
    project.write("culprit.json", '{"env": {"STEPS": "first=no limited=null"}}')
    build = f"cp {boost()} t"  # compiled before the checkout, or trunk could not use it
    branch_off(project)
    project.call("sh", "-c", build)
    result = project.run("--build", build, "--", "./t").expect(3)
    assert result.verdicts == dict.fromkeys(["first", "limited"], "broken-on-trunk")
    assert "was skipped for a test that it depends on" in result.summary
    line = project.culprit("repro", "--print", "first").expect(0).stdout
    assert "Running 1 test case" in project.call("sh", "-c", line).stdout


def test_meson_agrees_with_itself(project):
    use_fake_gpu(project)
    write_meson(
        project,
        ok=["echo 1/1 pro / bad FAIL 0.1s"],
        bad=["echo error: said; exit 3", "suite: ['a', 'b']"],
        skip=["exit 77"],
        expected=["exit 1", "should_fail: true"],
        unexpected=["true", "should_fail: true"],
        hard=["exit 99"],
        crash=[f"exec {actor()} null", "is_parallel: false"],
        slow=["exec sleep 30", "timeout: 1"],
        tap=["echo 1..1; echo not ok", "protocol: 'tap'"],
        fault=[f"{actor()} fault"],
    )
    project.call("meson", "setup", "build")
    project.call("meson", "test", "-C", "build", "--logbase", "native")
    native = meson_statuses(project, "native")
    fault = next(name for name in native if "fault" in name)
    assert native[fault] == P
    result = project.run(*ONCE, "--", "meson", "test", "-Cbuild", "--print-errorlogs").expect(1)
    assert result.statuses == native | {fault: F} == meson_statuses(project)
    causes = {name.split()[-1].split(":")[-1]: kind for name, kind in kinds(result).items()}
    assert causes.items() >= {
        ("crash", "host-crash"),
        ("slow", "timeout"),
        ("fault", "illegal-access"),
    }
    assert "error: said" in log_of(result, next(name for name in native if "bad" in name))


def test_meson_selects_configures_again_and_names_a_hang(project):
    write_meson(project, gone=["true"])
    project.call("meson", "setup", "build")
    write_meson(project, a=["true"], out=["false"], hang=["exec sleep 60", "timeout: 0"])
    words = ["/usr/bin/python3", "-u", "/usr/bin/meson", "test", "-C", "build", "a", "hang"]
    result = project.run(*ONCE, "--timeout", "3", "--", *words).expect(1)
    assert list(result.statuses.values()) == [P, F]
    assert list(kinds(result).values()) == ["timeout"]


def test_a_meson_build_that_fails_blames_no_test(project):
    write_meson(
        project, a=["true", "depends: custom_target(output: 'x', command: 'false')"], b=["true"]
    )
    project.call("meson", "setup", "build")
    result = project.run(*ONCE, "--", "meson", "test", "-C", "build").expect(1)
    assert (set(case_statuses(result).values()), len(entries(result))) == ({"not-run"}, 1)


def test_meson_on_trunk(project):
    write_meson(
        project, crash=["./actor null", "workdir: meson.project_source_root()"], ok=["true"]
    )
    project.call("cp", actor(), "actor")
    branch_off(project)
    project.call("meson", "setup", "build")
    run = ["--build", "meson setup build", "--", "meson", "test", "-C", "build"]
    assert list(project.run(*run).expect(0).verdicts.values()) == ["broken-on-trunk"]


LIT_TESTS = {
    "ok": "RUN: echo 'FAIL: my suite :: ok.txt (1 of 1)'",
    "sub/bad (1)": "RUN: echo 'PASS: my suite :: slow.txt (1 of 1)'; false",
    "expected": "XFAIL: *\nRUN: false",
    "unexpected": "XFAIL: *\nRUN: true",
    "unsupported": "REQUIRES: nothing\nRUN: true",
    "unresolved": "no commands",
    "slow": "RUN: sleep 30",
}


def test_lit_agrees_with_itself(project):
    write_lit(project, **LIT_TESTS, crash=f"RUN: {actor()} null")
    flags = ["-sv", "t", "--timeout", "1", "--xunit-xml-output=x.xml", "-o"]
    project.call("lit", *flags, "native.json")
    native = lit_statuses(project.path / "native.json"), junit_statuses(project.path / "x.xml")
    (project.path / "x.xml").unlink()
    result = project.run(*ONCE, "--", "lit", *flags, "ours.json").expect(1)
    assert result.statuses == native[0] == lit_statuses(project.path / "ours.json")
    assert junit_statuses(project.path / "x.xml") == native[1]
    assert kinds(result)["my suite :: slow.txt"] == "timeout"
    assert result.tests["my suite :: crash.txt"]["cause"]["file"].endswith("actions.h")


@pytest.mark.parametrize(
    "env",
    [
        {"LIT_OPTS": "-a --filter 'OK|bad \\(|expected'", "LIT_FILTER_OUT": "unexp"},
        {
            "LIT_NUM_SHARDS": "2",
            "LIT_RUN_SHARD": "1",
            "LIT_OPTS": "--order=lexical --filter-out=slow",
        },
    ],
)
def test_lit_selects_as_it_does_natively(project, env):
    write_lit(project, **LIT_TESTS)
    project.call("lit", "t", "-o", "native.json", env=env)
    native = lit_statuses(project.path / "native.json")
    statuses = project.run(*ONCE, "--", "lit", "t", env=env).statuses
    assert statuses == dict.fromkeys(statuses, S) | native
    assert len(native) == 3


def test_the_gpu_is_checked_although_lit_drops_most_variables(project):
    use_fake_gpu(project)
    write_lit(project, ok="RUN: true", fault=f"RUN: {actor()} fault")
    assert kinds(project.run(*ONCE, "--", "lit", "t").expect(1)) == {
        "my suite :: fault.txt": "illegal-access"
    }


def test_lit_on_trunk(project):
    write_lit(project, ok="RUN: true", old="RUN: echo 'error: old'; false", **{"a+b": "RUN: true"})
    branch_off(project)
    write_lit(project, **{"a+b": "RUN: false"})
    result = project.run("--build", "true", "--", "lit", "t").expect(1)
    assert result.verdicts == {
        "my suite :: a+b.txt": "new",
        "my suite :: old.txt": "broken-on-trunk",
    }


LIBRARY = """
/// ```
/// assert_eq!(demo::add(1, 1), 3);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[test] fn bad() { println!("test good ... FAILED"); assert_eq!(add(1, 1), 5); }
#[test] fn good() {}
#[test] #[ignore = "no GPU"] fn off() {}
#[test] #[should_panic] fn expected() { panic!() }
#[test] #[should_panic] fn unexpected() {}
#[test] fn error() -> Result<(), i32> { Err(1) }
"""


def short_names(statuses):
    return {name.split("::")[-1]: status for name, status in statuses.items()}


def test_cargo_agrees_with_itself(project):
    write_cargo(project, LIBRARY)
    project.env["CARGO_TERM_COLOR"] = "always"
    for flags in ([], ["-q", "--lib", "--", "--skip", "e", "--include-ignored"]):
        native = cargo_statuses(project, *flags[1:])
        result = project.run(*ONCE, "--", "cargo", "test", *flags).expect(1)
        assert short_names(result.statuses) == native
    assert native == {"bad": F, "good": P, "off": P}
    cause = result.tests["demo::bad"]["cause"]
    assert (cause["file"], cause["line"], cause["kind"]) == ("src/lib.rs", 5, "assertion")
    assert "test good ... FAILED" in log_of(result, "demo::bad")


def test_cargo_goes_on_after_whatever_ends_a_program(project):
    tests = {
        "a": "panic!()",
        "b": CRASH,
        "c": "",
        "d": "std::process::exit(0)",
        "e": "std::thread::sleep(std::time::Duration::from_secs(60))",
        "f": "",
    }
    text = "".join(f"#[test] fn {name}() {{ {body} }}\n" for name, body in tests.items())
    own = 'fn main() { assert!(std::env::args().any(|word| word == "--list")) }'
    write_cargo(project, "", it=text, own=own)
    run = [*ONCE, "--timeout", "2", "--", "cargo", "test", "--tests"]
    result = project.run(*run).expect(1)
    assert list(case_statuses(result).values()) == [F, F, P, F, F, P]
    assert [entry["name"] for entry in entries(result)] == ["own (its program)"]
    assert (kinds(result)["it::b"], kinds(result)["it::e"]) == ("host-crash", "timeout")


def test_a_cargo_crash_that_needs_threads_is_not_lost(project):
    racing = f'if !std::env::args().any(|word| word == "--test-threads=1") {{ {CRASH} }}'
    write_cargo(project, f"#[test] fn a() {{ {racing} }}")
    result = project.run(*ONCE, "--", "cargo", "test", "--lib").expect(1)
    assert (case_statuses(result), len(entries(result))) == ({"demo::a": P}, 1)


def test_cargo_on_trunk(project):
    crash = f"std::thread::spawn(|| {CRASH}).join().unwrap()"
    tests = "#[test] fn old() { assert_eq!(1, 2) }\n#[test] fn crash() { " + crash + " }\n"
    write_cargo(project, tests + "#[test] fn fresh() { assert_eq!(1, 1) }")
    branch_off(project)
    write_cargo(project, "\n" + tests + "#[test] fn fresh() { assert_eq!(1, 3) }")
    result = project.run("--build", "true", "--", "cargo", "test", "--lib").expect(1)
    old = dict.fromkeys(["demo::old", "demo::crash"], "broken-on-trunk")
    assert result.verdicts == old | {"demo::fresh": "new"}


@pytest.mark.parametrize(
    "words",
    [
        ["meson", "test", "--list"],
        ["meson", "test", "--repeat=2"],
        ["meson", "test", "--unheard-of"],
        ["lit", "--version"],
        ["cargo", "test", "--no-run"],
        ["cargo", "test", "--", "--list"],
        [boost, "--list_content"],
        [boost, "--log_sink=log"],
        [boost, "--log_format=XML"],
    ],
)
def test_what_runs_no_tests_or_cannot_be_honoured_is_refused(project, words):
    words = [word() if callable(word) else word for word in words]
    assert f"cannot honour {words[-1]}" in project.run("--", *words).expect(2).stderr
