"""culprit init: what it writes must load and run."""

import json
import shutil

import cxx
import pytest

CMAKE = """
    cmake_minimum_required(VERSION 3.18)
    project(p NONE)
    enable_testing()
    add_test(NAME answer COMMAND grep -q 42 ${CMAKE_SOURCE_DIR}/answer)
"""
PLAIN_TEST = "def test_one(): pass"
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass"


def configured(project):
    """Writes the file, and gives its settings by dropping the comments and trailing commas."""
    project.culprit("init").expect(0)
    lines = (project.path / "culprit.json").read_text().splitlines()
    text = "".join(line.strip() for line in lines if not line.strip().startswith("//"))
    return json.loads(text.replace(",]", "]").replace(",}", "}"))


def check_it_builds_trunk(project, settings):
    project.write("answer", "42")
    project.write(".gitignore", "/build*\n/out\n")
    project.commit()
    project.write("answer", "41")
    project.commit(branch="change")
    assert project.call("sh", "-c", settings["build"]).returncode == 0
    assert project.run().expect(1).verdicts == {"answer": "new"}


@pytest.mark.parametrize("folder", [None, "out/release é"])
def test_a_cmake_project_before_and_after_its_build(project, folder):
    project.write("CMakeLists.txt", CMAKE)
    if folder:
        project.call("cmake", "-S", ".", "-B", folder, "-DCMAKE_BUILD_TYPE=Release")
    settings = configured(project)
    assert settings["suites"][0]["command"] == ["ctest", "--test-dir", folder or "build"]
    assert ("=Release" in settings["build"]) == bool(folder)
    check_it_builds_trunk(project, settings)


@pytest.mark.parametrize("builds", [[], [{"name": "make it", "configurePreset": "gpu"}]])
def test_the_preset_that_is_configured_here_is_chosen(project, builds):
    project.write("CMakeLists.txt", CMAKE)
    common = {"name": "common", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}"}
    configures = [common, *({"name": name, "inherits": "common"} for name in ("cpu", "gpu"))]
    project.write("cmake/more.json", json.dumps({"version": 4, "configurePresets": configures}))
    tests = [
        {"name": "base", "hidden": True, "configurePreset": "gpu"},
        {"name": "on-cpu", "configurePreset": "cpu"},
        {"name": "on-gpu", "inherits": ["base"]},
    ]
    presets = {"include": ["cmake/more.json"], "buildPresets": builds, "testPresets": tests}
    project.write("CMakePresets.json", "\ufeff" + json.dumps({"version": 4} | presets))
    assert project.call("cmake", "--preset", "gpu").returncode == 0
    settings = configured(project)
    assert settings["suites"][0]["command"] == ["ctest", "--preset", "on-gpu"]
    assert "The others are: on-cpu\n" in (project.path / "culprit.json").read_text()
    check_it_builds_trunk(project, settings)


@pytest.mark.parametrize(
    ("files", "module"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]", "tests/test_a.py": PLAIN_TEST}, "pytest"),
        ({"tox.ini": "[pytest]\ntestpaths = qa", "qa/test_a.py": PLAIN_TEST}, "pytest"),
        ({"python/setup.cfg": "[tool:pytest]", "python/test_a.py": PLAIN_TEST}, "pytest"),
        ({"pyproject.toml": "[project]", "test/ops/a_test.py": PLAIN_TEST}, "pytest"),
        ({"tests/no_package/test_a.py": UNITTEST}, "pytest"),
        ({"tests/test_a.py": UNITTEST}, "unittest"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "unittest"),
    ],
)
def test_python_tests_are_found_and_other_peoples_are_not(project, files, module):
    foreign = {"third_party/x/pytest.ini": "", "third_party/x/test_x.py": "raise SystemError"}
    for name, text in (files | foreign).items():
        project.write(name, text)
    (suite,) = configured(project)["suites"]
    assert suite["command"][1:3] == ["-m", module]
    assert list(project.run().expect(0).statuses.values()) == ["passed"]


def test_test_programs_are_recognised_without_running_anything(project):
    project.write("tools/run_tests", "#!/bin/sh\ntouch ran", executable=True)
    source = cxx.source("one.cc", "#include <gtest/gtest.h>\nTEST(One, Passes) {}")
    program = cxx.program("one", source, link=cxx.GTEST_MAIN)
    for folder in ("a/bin", "b"):
        (project.path / folder).mkdir(parents=True)
        shutil.copy(program, project.path / folder / 'my "tests"')
    (project.path / "b/loop").symlink_to("..")
    suites = {suite["name"]: suite["command"] for suite in configured(project)["suites"]}
    assert suites == {'my "tests"': ['b/my "tests"'], 'my "tests"-2': ['a/bin/my "tests"']}
    assert {test["suite"] for test in project.run().expect(0).report["tests"]} == set(suites)
    assert not (project.path / "ran").exists()


def test_with_nothing_found_the_file_and_its_suggestions_load(project):
    project.write("CMakePresets.json", '{"include": [3, "CMakePresets.json"], "testPresets": 1}')
    assert "No suite was found" in project.culprit("init").expect(0).stdout
    project.run("--", "true").expect(0)
    file = project.path / "culprit.json"
    file.write_text(file.read_text().replace('// "', '"'))
    project.write("unit_tests", "#!/bin/sh", executable=True)
    project.run().expect(0)


def test_it_writes_at_the_root_and_never_overwrites(project):
    project.write("src/test_a.py", PLAIN_TEST)
    project.commit()
    printed = project.culprit("init", "--print", cwd="src").expect(0).stdout
    file = project.path / "culprit.json"
    assert not file.exists()
    project.culprit("init", cwd="src").expect(0)
    assert file.read_text() == printed
    file.write_text("mine")
    assert "exists already" in project.culprit("init").expect(2).stderr
    assert file.read_text() == "mine"
