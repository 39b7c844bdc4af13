"""Writing CTest entries, and asking CTest itself how they end."""

import re

from native_suites import ONCE, gtest

P, F, S = "passed", "failed", "skipped"


def entry(name, script, **properties):
    words = ["/bin/sh", "-c", script] if isinstance(script, str) else script
    text = f"add_test({name} {' '.join(f'[=[{word}]=]' for word in words)})\n"
    for key, value in properties.items():
        text += f"set_tests_properties({name} PROPERTIES {key} [=[{value}]=])\n"
    return text


def discovered(cases, *flags, **properties):
    """What gtest_discover_tests writes."""
    properties = {"SKIP_REGULAR_EXPRESSION": r"\[  SKIPPED \]"} | properties
    return [
        entry(
            f"unit.{name}",
            [gtest(), f"--gtest_filter={name}", "--gtest_also_run_disabled_tests"]
            + [flag.format(name) for flag in flags],
            **properties,
        )
        for name in (case.split("=")[0] for case in cases.split())
    ]


def define(project, *lines):
    project.write("CTestTestfile.cmake", "".join(lines))


def native_statuses(project, *flags, env=None):
    output = project.call("ctest", *flags, env=env).stdout
    found = re.findall(r"Test +#\d+: (\S+) \.* *(?:\*\*\*)?(Passed|Skipped|.*Disabled|)", output)
    return {name: {"Passed": P, "": F}.get(word, S) for name, word in found}


def agree(project, *flags, env=None):
    expected = native_statuses(project, *flags, env=env)
    result = project.run(*ONCE, "--", "ctest", *flags, env=env)
    assert result.statuses == expected, result.output
    assert result.status == (F in expected.values())
    return expected
