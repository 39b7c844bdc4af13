"""Suites for the runners of configs/runners, and how each runner itself judges them."""

import json
import re

import cxx

P, F, S = "passed", "failed", "skipped"
PROGRAM = """
#include "%s/actions.h"
int main(int, char **words) { return !common_action(words[1]); }
"""


def actor():
    """A program that does one of actions.h's actions."""
    return cxx.program("actor", cxx.source("actor.cc", PROGRAM % cxx.SUITES))


def boost(*link):
    link = link or ("-lboost_unit_test_framework",)
    return cxx.program("boost", cxx.SUITES / "boost_scenarios.cc", link=link)


def boost_statuses(project, *flags, env=None):
    """Those that the report leaves out are below a suite that was skipped."""
    report = project.call(boost(), *flags, "--report_level=detailed", env=env).stderr
    words = {"has passed": P, "was skipped": S}
    found = re.findall(r'Test case "(.*)" (\w+ \w+)', report)
    return {name: words.get(word, F) for name, word in found}


def write_meson(project, **tests):
    """Each test is a shell command, and perhaps more arguments for test()."""
    lines = ["project('pro')"]
    for name, (script, *more) in tests.items():
        words = [repr(name), "find_program('sh')", f"args: ['-c', '{script}']", *more]
        lines.append(f"test({', '.join(words)})")
    project.write("meson.build", "\n".join(lines))
    project.write(".gitignore", "build\nculprit-out")


def meson_statuses(project, log="testlog"):
    words = {"OK": P, "EXPECTEDFAIL": P, "SKIP": S}
    lines = (project.path / f"build/meson-logs/{log}.json").read_text().splitlines()
    return {test["name"]: words.get(test["result"], F) for test in map(json.loads, lines)}


def write_lit(project, **tests):
    project.write(
        "t/lit.cfg",
        """
        import os, lit.formats
        config.name = "my suite"
        config.test_format = lit.formats.ShTest()
        config.suffixes = [".txt"]
        config.test_exec_root = os.path.join(os.path.dirname(__file__), "../build")
        """,
    )
    for name, text in tests.items():
        project.write(f"t/{name}.txt", text)
    project.write(".gitignore", "build\nculprit-out")


def lit_statuses(path):
    words = {"PASS": P, "XFAIL": P, "FLAKYPASS": P, "UNSUPPORTED": S}
    tests = json.loads(path.read_text())["tests"]
    return {test["name"]: words.get(test["code"], F) for test in tests}


def write_cargo(project, library, **others):
    """Debian's cargo comes first, since rustup's looks for its toolchains in the home folder."""
    project.env["PATH"] = "/usr/bin:" + project.env["PATH"]
    manifest = '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n'
    if "own" in others:
        manifest += '[[test]]\nname = "own"\nharness = false\n'
    project.write("Cargo.toml", manifest)
    project.write("src/lib.rs", library)
    for name, text in others.items():
        project.write(f"tests/{name}.rs", text)
    project.write(".gitignore", "target\nCargo.lock\nculprit-out")


def cargo_statuses(project, *flags):
    """By the names inside each program."""
    output = project.call("cargo", "test", "--no-fail-fast", *flags).stdout
    results = re.sub(r"\nfailures:.*?\ntest result:", "", output, flags=re.DOTALL)
    found = re.findall(r"^test (?:src\S+ - )?(\S+).* \.\.\. (\w+)", results, re.MULTILINE)
    return {name: {"ok": P, "ignored": S}.get(word, F) for name, word in found}
