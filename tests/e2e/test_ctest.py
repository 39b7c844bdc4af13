"""CTest's rules, checked against CTest itself."""

import json
import re

import pytest
from ctest_suites import F, P, S, agree, define, discovered, entry, native_statuses
from native_suites import (
    ONCE,
    case_statuses,
    entries,
    gtest,
    junit_statuses,
    newest_ctest,
    process_count,
    use_fake_gpu,
)
from repositories import branch_off


def test_every_verdict_rule(project):
    rules = {
        P: [
            ("true", {}),
            ("false", {"WILL_FAIL": 1}),
            ("echo ok; exit 3", {"PASS_REGULAR_EXPRESSION": "no;ok"}),
            ("echo bad", {"FAIL_REGULAR_EXPRESSION": "bad", "WILL_FAIL": 1}),
            (r"printf 'a\r\nb'", {"PASS_REGULAR_EXPRESSION": "^a.b\n$"}),
            ("echo 'a{2}d' >&2", {"PASS_REGULAR_EXPRESSION": r"a{2}\d"}),
            (r"printf '%s' 'x\]'", {"PASS_REGULAR_EXPRESSION": r"x[\][]a]"}),
            ("true", {"REQUIRED_FILES": "CTestTestfile.cmake"}),
            ('test "$PWD" = /', {"WORKING_DIRECTORY": "/"}),
            ("sleep 0.1", {"TIMEOUT": 30}),
        ],
        S: [
            ("false", {"DISABLED": 1}),
            ("exit 7", {"SKIP_RETURN_CODE": 7, "WILL_FAIL": 1}),
            ("echo no gpu; false", {"SKIP_REGULAR_EXPRESSION": "no gpu"}),
        ],
        F: [
            ("false", {}),
            ("true", {"WILL_FAIL": 1}),
            ("echo ok", {"PASS_REGULAR_EXPRESSION": "ok$"}),
            ("echo aa", {"PASS_REGULAR_EXPRESSION": "a{2}"}),
            ("echo ok bad", {"PASS_REGULAR_EXPRESSION": "ok", "FAIL_REGULAR_EXPRESSION": "bad"}),
            ("echo ok; kill -SEGV $$", {"WILL_FAIL": 1, "PASS_REGULAR_EXPRESSION": "ok"}),
            ("exec sleep 30", {"TIMEOUT": 0.2, "WILL_FAIL": 1}),
            ("echo go; exec sleep 30", {"TIMEOUT_AFTER_MATCH": "0.2;go"}),
            ("true", {"REQUIRED_FILES": "missing"}),
            ("true", {"WORKING_DIRECTORY": "/no/such/folder"}),
            ("true", {"ENVIRONMENT_MODIFICATION": "A=twist:1"}),
            (["no-such-program"], {}),
        ],
    }
    cases = {f"{s}{i}": (s, *rule) for s, some in rules.items() for i, rule in enumerate(some)}
    define(project, *(entry(name, script, **keys) for name, (_, script, keys) in cases.items()))
    assert agree(project, "-j4") == {name: case[0] for name, case in cases.items()}


def test_an_expression_is_found_early_in_long_output(project):
    script = "echo bad; head -c 9000000 /dev/zero | tr '\\0' x"
    define(project, entry("long", script, FAIL_REGULAR_EXPRESSION="^bad"))
    assert project.run(*ONCE, "--", "ctest").expect(1).statuses == {"long": F}


def test_the_environment_is_the_native_one(project):
    changes = (
        "A=set:1;A=string_append:2;A=string_prepend:0;B=unset:;C=set:x;C=reset:;"
        "D=path_list_append:b;D=path_list_prepend:a;E=cmake_list_append:y;F=cmake_list_prepend:z"
    )
    script = "env | grep -E '^([A-F]|CTEST_[A-Z_]*|CMAKE_CONFIG_TYPE)=' | sort >> seen"
    define(
        project, entry("env", script, ENVIRONMENT="B=b;C=c;E=e", ENVIRONMENT_MODIFICATION=changes)
    )
    agree(project, "-C", "Debug")
    seen = (project.path / "seen").read_text().splitlines()
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]
    assert {"A=012", "C=c", "D=a:b", "E=e;y", "F=z"} < set(seen)


@pytest.mark.parametrize(
    "flags",
    [
        ["-R", "a$"],
        ["-E", "a$"],
        ["-L", "gpu"],
        ["-LE", "gpu"],
        ["-I", "2,2"],
        ["-C", "any", "-j", "2"],
    ],
)
def test_selection(project, flags):
    define(
        project,
        entry("a", "true", LABELS="gpu", FIXTURES_REQUIRED="f"),
        entry("b", "true"),
        entry("setup", "true", FIXTURES_SETUP="f"),
    )
    assert agree(project, *flags)


@pytest.mark.parametrize("flag", ["--repeat", "-N", "-TSubmit", "-MNightly", "--no-such-flag"])
def test_other_flags_are_refused_by_name(project, flag):
    define(project, entry("a", "true"))
    assert re.match("-[A-Z]|.*", flag)[0] in project.run("--", "ctest", flag).expect(2).stderr


def test_no_tests_and_a_cycle_are_usage_errors(project):
    project.run("--", "ctest").expect(2)
    define(project, entry("a", "true", DEPENDS="b"), entry("b", "true", DEPENDS="a"))
    assert "cycle" in project.run("--", "ctest").expect(2).stderr


def test_fixtures_and_dependencies(project):
    define(
        project,
        entry("down", "rm up", FIXTURES_CLEANUP="good"),
        entry("user", "test -e up", FIXTURES_REQUIRED="good"),
        entry("up", "sleep 0.1; touch up", FIXTURES_SETUP="good"),
        entry("broken", "touch tried; false", FIXTURES_SETUP="bad"),
        entry("blocked", "touch ran", FIXTURES_REQUIRED="bad"),
        entry("tidy", "true", FIXTURES_CLEANUP="bad"),
        entry("after", "rm tried", DEPENDS="broken"),
        entry("skips", "exit 9", FIXTURES_SETUP="other", SKIP_RETURN_CODE=9),
        entry("free", "true", FIXTURES_REQUIRED="other"),
    )
    statuses = agree(project, "-j", "4")
    assert [name for name, status in statuses.items() if status == F] == ["broken", "blocked"]
    assert not (project.path / "ran").exists()


def test_a_program_that_a_fixture_builds(project):
    define(
        project,
        entry("build", "cp /bin/true built", FIXTURES_SETUP="f"),
        entry("use", [project.path / "built"], FIXTURES_REQUIRED="f"),
    )
    assert project.run("--", "ctest").expect(0).statuses == {"build": P, "use": P}


def test_a_server_that_a_fixture_starts_lives_until_its_clean_up(project):
    define(
        project,
        entry("up", "sleep 60 >/dev/null 2>&1 & echo $! > pid", FIXTURES_SETUP="f"),
        entry("user", "sleep 0.1; kill -0 $(cat pid)", FIXTURES_REQUIRED="f"),
        entry("down", "kill $(cat pid)", FIXTURES_CLEANUP="f"),
    )
    assert project.run("--", "ctest").expect(0).statuses == {"up": P, "user": P, "down": P}


def test_a_rerun_brings_its_fixtures(project):
    define(
        project,
        entry("base", "echo base >> steps", FIXTURES_SETUP="g"),
        entry("up", "echo $WORD >> steps; echo FAIL; false", FIXTURES_SETUP="f",
              FIXTURES_REQUIRED="g", ENVIRONMENT="WORD=up", WILL_FAIL=1),
        entry("user", "echo user$WORD >> steps; test -e again || ! touch again",
              FIXTURES_REQUIRED="f", FAIL_REGULAR_EXPRESSION="FAIL"),
        entry("down", "echo down >> steps", FIXTURES_CLEANUP="f"),
    )  # fmt: skip
    attempts = project.run("--", "ctest", "-j2").expect(1).tests["user"]["attempts"]
    steps = (project.path / "steps").read_text().split()
    assert [attempt["ending"] for attempt in attempts[:2]] == [F, P]
    assert steps == ["base", "up", "user", "down"] * len(attempts)


@pytest.mark.parametrize("keys", [{"RESOURCE_LOCK": "gpu"}, {"RUN_SERIAL": 1}, {"PROCESSORS": 3}])
def test_entries_that_must_not_overlap(project, keys):
    script = "mkdir held && sleep 0.1 && rmdir held"
    define(project, *(entry(f"t{i}", script, **keys) for i in range(3)))
    project.run(*ONCE, "--", "ctest", "-j4").expect(0)


def test_parallel_level_and_cost(project):
    wait = "echo {0} >> order; touch {0}; while ! test -e {1}; do sleep 0.02; done"
    define(project, entry("a", wait.format("a", "b")), entry("b", wait.format("b", "a")))
    project.run(*ONCE, "--", "ctest", "--timeout", "20", env={"CTEST_PARALLEL_LEVEL": "2"}).expect(
        0
    )
    define(project, entry("cheap", "echo cheap > last"), entry("dear", "echo dear > last", COST=9))
    project.run("--", "ctest").expect(0)
    assert (project.path / "last").read_text() == "cheap\n"


def test_resource_groups(project):
    devices = {"gpus": [{"id": "0", "slots": 2}, {"id": "1", "slots": 3}], "nics": [{"id": "n"}]}
    project.write(
        "spec.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [devices]})
    )
    variables = "$CTEST_RESOURCE_GROUP_COUNT $CTEST_RESOURCE_GROUP_1 $CTEST_RESOURCE_GROUP_1_GPUS"
    alone = (
        'mkdir "$CTEST_RESOURCE_GROUP_0_GPUS" && sleep 0.1 && rmdir "$CTEST_RESOURCE_GROUP_0_GPUS"'
    )
    define(
        project,
        entry("both", f'test "{variables}" = "2 gpus,nics id:1,slots:3"',
              RESOURCE_GROUPS="gpus:2;nics:1,gpus:3"),
        entry("none", 'test "$CTEST_RESOURCE_GROUP_COUNT" = 0'),
        entry("huge", "true", RESOURCE_GROUPS="gpus:4"),
        *(entry(f"two{i}", alone, RESOURCE_GROUPS="gpus:2") for i in range(4)),
    )  # fmt: skip
    statuses = agree(project, "-j8", "--resource-spec-file", "spec.json")
    assert [name for name, status in statuses.items() if status == F] == ["huge"]
    assert agree(project, "-R", "huge") == {"huge": P}


def test_a_preset(project):
    project.write("CMakeLists.txt", "")
    check = 'test "$WHERE" = "$(dirname "$PWD")"'
    lines = entry("env", check) + entry("slow", "exec sleep 30") + entry("out", "false")
    project.write("out/CTestTestfile.cmake", lines)
    presets = {
        "version": 3,
        "configurePresets": [
            {"name": "c", "binaryDir": "out", "environment": {"WHERE": "${sourceDir}"}}
        ],
        "testPresets": [
            {"name": "base", "hidden": True, "execution": {"timeout": 1, "jobs": 2}},
            {"name": "t", "inherits": "base", "configurePreset": "c",
             "filter": {"exclude": {"name": "out"}}},
        ],
    }  # fmt: skip
    project.write("CMakePresets.json", json.dumps(presets))
    result = project.run(*ONCE, "--", "ctest", "--preset", "t", "--output-junit", "j.xml")
    assert result.expect(1).statuses == {"env": P, "slow": F}
    assert (project.path / "out/j.xml").exists()
    assert "nameless" in project.run("--", "ctest", "--preset", "nameless").expect(2).stderr


def test_the_junit_file_is_the_native_one(project):
    lines = [
        entry("a", "echo '<hi>'"),
        entry("b", "false"),
        entry("c", "true", DISABLED=1),
        entry("d", "exit 2", SKIP_RETURN_CODE=2),
        entry("e", ["no-such-program"]),
    ]
    project.write("out/CTestTestfile.cmake", "".join(lines))
    project.call("ctest", "--test-dir", "out", "--output-junit", "native.xml")
    project.run("--", "ctest", "--test-dir", "out", "--output-junit", "ours.xml").expect(1)
    assert junit_statuses(project.path / "out/ours.xml") == junit_statuses(
        project.path / "out/native.xml"
    )


@pytest.mark.parametrize(("share", "processes"), [(False, 4), (True, 1)])
def test_discovered_cases_share_a_process_only_on_request(project, share, processes):
    project.configure(share_process=share)
    env = {"CASES": "A.a=pid A.b=pid+fail A.c=pid+skip B.a=pid B.b=crash", "PIDS": "pids"}
    define(project, *discovered(env["CASES"], "--gtest_output=xml:xml/{}.xml"))
    expected = native_statuses(project, env=env)
    project.call("rm", "-r", "pids", "xml")
    assert project.run(*ONCE, "--", "ctest", env=env).expect(1).statuses == expected
    assert process_count(project) == processes
    assert junit_statuses(project.path / "xml/A.b.xml") == {"b": F}
    assert len(list((project.path / "xml").iterdir())) == 5


def test_discovered_cases_are_fenced_and_rerun_with_their_fixture(project):
    use_fake_gpu(project)
    env = {"CASES": "A.a=shell+fault A.b=needs-gpu", "SHELL_ACTION": "test -e up"}
    define(
        project,
        entry("up", "touch up", FIXTURES_SETUP="f"),
        entry("down", "rm up", FIXTURES_CLEANUP="f"),
        *discovered(env["CASES"], FIXTURES_REQUIRED="f"),
    )
    result = project.run("--", "ctest", env=env).expect(1)
    assert result.statuses == {"up": P, "down": P, "unit.A.a": F, "unit.A.b": P}
    assert result.tests["unit.A.a"]["attempts"][1]["ending"] == "gpu-fault"
    assert not (project.path / "up").exists()


@pytest.mark.parametrize("form", ["direct", "argument", "script"])
def test_a_whole_program_gives_a_result_for_each_case(project, form):
    use_fake_gpu(project)
    runner = project.write("runner", '#!/bin/sh\nexec "$@"\n', True)
    script = project.write("script", f"#!/bin/sh\necho hello\n{gtest()}\n", True)
    words = {"direct": [gtest()], "argument": [runner, gtest()], "script": [script]}[form]
    define(project, entry("unit", words, ENVIRONMENT="CASES=A.a=fault A.b=skip A.c=crash A.d=pass"))
    result = project.run(*ONCE, "--", "ctest").expect(1)
    assert result.statuses == {"unit/A.a": F, "unit/A.b": S, "unit/A.c": F, "unit/A.d": P}


def test_a_whole_program_is_one_process_among_any_number_of_workers(project):
    cases = " ".join(f"A.{'DISABLED_' * (i == 3)}t{i}=pid" for i in range(9))
    define(project, entry("unit", [gtest()]), entry("other", "true"))
    project.run("--", "ctest", "-j4", env={"CASES": cases, "PIDS": "pids"}).expect(0)
    assert process_count(project) == 1


def test_cases_turn_up_behind_any_wrapper(project):
    env = {"CASES": "A.a=pid A.b=fail A.c=skip", "PROGRAM": str(gtest()), "PIDS": "pids"}
    define(
        project, entry("hidden", "eval $PROGRAM"), entry("inverted", "! PIDS=/dev/null $PROGRAM")
    )
    result = project.run("--", "ctest", env=env).expect(1)
    assert result.statuses == {
        "hidden": P,
        "inverted": P,
        "hidden/A.a": P,
        "hidden/A.b": F,
        "hidden/A.c": S,
    }
    assert result.tests["hidden/A.b"]["attempts"][1]["ending"] == F
    assert process_count(project) == 1


@pytest.mark.parametrize(("flags", "status"), [([], 3), (["--gtest_filter=A.a"], 0)])
def test_an_excused_crash_behind_a_wrapper_hides_no_later_case(project, flags, status):
    script = project.write("script", f'#!/bin/sh\nfor i in 1; do {gtest()} "$@"; done\n', True)
    define(project, entry("unit", [script, *flags]), entry("other", "true"))
    project.configure(quarantine=[{"test": "unit*", "reason": "known"}])
    project.run(*ONCE, "--", "ctest", env={"CASES": "A.a=crash A.b=fail"}).expect(status)


def test_a_failed_set_up_of_a_batch_is_not_green(project):
    env = {"CASES": "A.a=pass B.a=pass", "STEPS": "A.SetUp=fail"}
    define(project, *discovered(env["CASES"]))
    result = project.run(*ONCE, "--share-process", "--", "ctest", env=env).expect(1)
    assert case_statuses(result) == {"unit.A.a": S, "unit.B.a": P}
    assert len(entries(result)) == 1


@pytest.mark.parametrize(
    "steps",
    ["A.SetUp=fail", "env.TearDown=fail", "main.end=crash", "main.end=abandon", "main.end=hang"],
)
def test_what_goes_wrong_around_a_discovered_case_is_the_entrys(project, steps):
    env = {"CASES": "A.a=pass"}
    define(project, *discovered(env["CASES"], ENVIRONMENT=f"STEPS={steps}", TIMEOUT=1))
    assert project.run(*ONCE, "--", "ctest", env=env).expect(1).statuses == {"unit.A.a": F}


def test_a_crash_at_exit_does_not_hide_behind_an_excused_case(project):
    env = {"CASES": "A.a=fail", "STEPS": "main.end=crash"}
    define(project, *discovered(env["CASES"]))
    project.configure(quarantine=[{"test": "unit.A.a", "reason": "known"}])
    assert len(entries(project.run(*ONCE, "--", "ctest", env=env).expect(1))) == 1


def test_the_run_says_what_sharing_would_save(project):
    env = {"CASES": " ".join(f"A.t{i}=pass" for i in range(6)), "SHELL_ACTION": "sleep 0.3"}
    define(project, *discovered(env["CASES"], ENVIRONMENT="STEPS=env.SetUp=shell"))
    run = [*ONCE, "--", "ctest", "-j6"]
    assert "6 CTest entries each started" in project.run(*run, env=env).expect(0).output
    assert "--share-process" not in project.run("--share-process", *run, env=env).expect(0).output


def test_a_failure_that_needs_a_shared_process_can_be_repeated(project):
    env = {"CASES": "A.a=pollute A.b=victim"}
    define(project, *discovered(env["CASES"]))
    project.run("--", "ctest", env=env).expect(0)
    result = project.run("--share-process", "--", "ctest", env=env).expect(1)
    assert result.tests["unit.A.b"]["polluted_by"] == ["unit.A.a"]
    assert " --share-process " in result.tests["unit.A.b"]["reproduce"]
    project.culprit("repro", "unit.A.b", env=env).expect(1)
    assert "another command" in project.run("--resume", "--", "ctest", env=env).expect(2).stderr
    words = [
        "stress",
        "-n",
        "1",
        "--share-process",
        "--after",
        "unit.A.a",
        "unit.A.b",
        "--",
        "ctest",
    ]
    project.culprit(*words, env=env).expect(1)


def test_names_lose_what_differs_between_builds(project):
    names = {
        "p.I/S.T/16-byte object <10-A0 5C-55 00-00 00-00 ... 02-00>.gpu": "p.I/S.T/#0.gpu",
        'I/S.T/0x55d0c0a1b2c3 pointing to "0xdeadbeef"': 'I/S.T/#1 pointing to "0xdeadbeef"',
        "I/S.T/(1, 96-byte object <01-00 00-0...": "I/S.T/(1, #2",
        "I/S.T/(0xff, 7)": "I/S.T/(0xff, 7)",
    }  # fmt: skip
    env = {"CASES": " ".join(f"I/S.T/{i}=pass" for i in range(len(names)))}
    words = [[gtest(), f"--gtest_filter=I/S.T/{i}"] for i in range(len(names))]
    define(project, *(entry(f"[=[{name}]=]", line) for name, line in zip(names, words)))
    assert list(project.run("--", "ctest", env=env).expect(0).tests) == list(names.values())


def customise(project, folder=".", **lists):
    lines = [f"set(CTEST_CUSTOM_{key} [=[{';'.join(items)}]=])\n" for key, items in lists.items()]
    project.write(f"{folder}/CTestCustom.cmake", "set(ENV{WORD} custom)\n" + "".join(lines))


@pytest.mark.parametrize("flags", [["--test-dir", "t"], ["--preset", "p"]])
def test_custom_commands_run_once_around_the_tests(project, flags):
    presets = {
        "version": 3,
        "configurePresets": [{"name": "t", "binaryDir": "${presetName}"}],
        "testPresets": [{"name": "p", "configurePreset": "t"}],
    }
    project.write("CMakePresets.json", json.dumps(presets))
    project.write("t/CTestTestfile.cmake", "include(made.cmake OPTIONAL)")
    project.write("t/a list", entry("a", "echo test $WORD >> steps") + entry("ignored", "false"))
    customise(
        project,
        "t",
        PRE_TEST=[r"cp a\ list made.cmake", "sh -c 'echo pre $WORD >> steps'"],
        POST_TEST=['sh -c "echo post >> steps"', "rm made.cmake"],
        TESTS_IGNORE=["ignored"],
    )
    assert agree(project, *flags) == {"a": P}
    assert (project.path / "t/steps").read_text() == "pre custom\ntest custom\npost\n" * 2


def test_a_server_that_a_custom_command_starts_lives_until_the_post_test_commands(project):
    project.write("up", "(while sleep 0.05\ndo echo alive\ndone) & echo $! > pid")
    project.write("down", "kill $(cat pid)")
    customise(project, PRE_TEST=["sh up"], POST_TEST=["sh down"])
    define(project, entry("a", "sleep 0.2; kill -0 $(cat pid)"))
    assert project.run("--", "ctest").expect(0).statuses == {"a": P}


def test_trunk_has_its_own_custom_commands(project):
    project.write(".gitignore", "made\nculprit-out")
    customise(project, PRE_TEST=["touch made"], POST_TEST=["rm made"])
    define(project, entry("a", "true"), entry("b", "test -e made && echo 'error: old' && false"))
    branch_off(project)
    result = project.run("--build", "true", "--", "ctest").expect(0)
    assert result.verdicts == {"b": "broken-on-trunk"}
    assert not list(project.path.parent.rglob("made"))


@pytest.mark.parametrize("step", ["PRE_TEST", "POST_TEST"])
@pytest.mark.parametrize("line", ["sh -c 'echo it broke && false'", "no-such-program"])
def test_a_custom_command_that_fails_blocks(project, step, line):
    define(project, entry("a", "true"))
    customise(project, **{step: [line, "touch later"]})
    assert project.call("ctest").returncode != 0
    result = project.run("--", "ctest").expect(1)
    assert f"`{line}` failed" in result.output
    assert case_statuses(result) == ({"a": P} if step == "POST_TEST" else {})
    assert not (project.path / "later").exists()


def test_a_presets_file_and_words_for_every_test(project):
    project.env["PATH"] = f"{newest_ctest().parent}:{project.env['PATH']}"
    project.write("out/CTestTestfile.cmake", entry("a", 'test "$0 $1 $WHERE" = "-R x there"'))
    presets = {
        "version": 6,
        "configurePresets": [{"name": "c", "binaryDir": "out"}],
        "testPresets": [{"name": "t", "configurePreset": "c", "environment": {"WHERE": "there"}}],
    }
    project.write("ci/p.json", json.dumps(presets))
    flags = ["--presets-file", "ci/p.json", "--preset", "t", "--", "-R", "x"]
    assert agree(project, *flags) == {"a": P}
