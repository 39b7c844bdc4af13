"""The scenario programs of tests/e2e/suites, and how their native runners judge them."""

import os
import xml.etree.ElementTree as ET
from pathlib import Path

import cxx
import pytest
from gpu_double import FakeGpus

ONCE = ("--no-reruns",)


def gtest(*link):
    return cxx.program("scenarios", cxx.SUITES / "gtest_scenarios.cc", link=(*cxx.GTEST, *link))


def catch2_prefix(version, header):
    """A distribution has one version of Catch2, and conda-forge supplies the other."""
    for entry in os.environ["PATH"].split(os.pathsep):
        if (Path(entry).parent / "include/catch2" / header).exists():
            return Path(entry).parent
    pytest.skip(f"needs Catch2 {version}: install micromamba, and scripts/test will fetch it")


def catch2_v2(*link):
    prefix = catch2_prefix(2, "catch.hpp")
    sources = [cxx.SUITES / "catch2_scenarios.cc"]
    if list(prefix.glob("lib*/libCatch2WithMain.a")):
        link = ("-lCatch2WithMain", *link)
    else:
        main = "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n"
        sources.append(cxx.source("catch2_main.cc", main))
    return cxx.program("scenarios", *sources, flags=(f"-I{prefix}/include",), link=link)


def catch2_v3():
    prefix = catch2_prefix(3, "catch_test_macros.hpp")
    lib = prefix / "lib"
    return cxx.program(
        "scenarios",
        cxx.SUITES / "catch2_scenarios.cc",
        flags=("-DCATCH2_V3", f"-I{prefix}/include"),
        link=(f"-L{lib}", f"-Wl,-rpath,{lib}", "-lCatch2Main", "-lCatch2"),
    )


def doctest(*link):
    return cxx.program("scenarios", cxx.SUITES / "doctest_scenarios.cc", link=link)


def newest_ctest():
    """conda-forge's, which comes after the distribution's on PATH."""
    for entry in os.environ["PATH"].split(os.pathsep):
        if any(Path(entry).parent.glob("conda-meta/cmake-*.json")):
            return Path(entry) / "ctest"
    pytest.skip("needs CTest 4.4: install micromamba, and scripts/test will fetch it")


def use_fake_gpu(project):
    project.env |= FakeGpus(project.path.parent / "gpus").env


def junit_statuses(path, qualified=False):
    def status(case):
        if case.find("failure") is not None or case.find("error") is not None:
            return "failed"
        unrun = case.get("status") in ("notrun", "disabled")
        return "skipped" if unrun or case.find("skipped") is not None else "passed"

    def name(case):
        return f"{case.get('classname')}.{case.get('name')}" if qualified else case.get("name")

    return {name(case): status(case) for case in ET.parse(path).iter("testcase")}


def case_statuses(result):
    """Without the entries for failures outside any test."""
    tests = result.report["tests"]
    return {test["name"]: test["status"] for test in tests if test.get("scope", "test") == "test"}


def entries(result):
    return [test for test in result.report["tests"] if test.get("scope", "test") != "test"]


def kinds(result):
    return {name: test["cause"]["kind"] for name, test in result.tests.items() if "cause" in test}


def log_of(result, name):
    attempts = result.tests[name]["attempts"]
    log = next(attempt for attempt in attempts if attempt["ending"] != "unfinished")["log"]
    return (result.out / log["file"]).read_bytes()[log["offset"] :][: log["length"]].decode()


def process_count(project):
    """Of the tests that did the `pid` action with PIDS=pids."""
    return len(set((project.path / "pids").read_text().split()))
