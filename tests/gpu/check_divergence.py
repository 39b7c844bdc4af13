#!/usr/bin/env python3
"""Plants one-line bugs in programs of many launches, and checks which kernel the report names.

Each case of divergence/bugs.py is played as a pull request against a live trunk, on a real GPU:

right      the guilty kernel, with no false source line; for a bug in host data, that kind
not found  no kernel, only the graph, or a harmless edit's kernel as the first difference
WRONG      anything else
bad case   the test did not fail on the change, or did not pass on trunk

The exit status is 0 when 20 in 28 of the kernel bugs are right and no case at all is wrong. The
cases of host data and the race do not count towards the 20.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check_trunk import Repository
from divergence.bugs import ALL
from divergence.marking import BAD_CASE, NOT_FOUND, RIGHT, WRONG, mark
from divergence.projects import MISMATCH

NEEDED, OUT_OF = 20, 28
RACE_PLAYS = 8  # Half of the race's runs pass, and leave nothing to explain.
RACE_SAMPLES = 20
CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def prepare(options, name, project, case=None):
    """Makes and builds a repository: trunk, and the change if there is a case."""
    path = options.keep / "repositories" / name
    shutil.rmtree(path, ignore_errors=True)
    repository = Repository(options, path)
    repository.env |= project.env
    project.lay_out(path)
    repository.commit("Add the kernels")
    if case:
        case.plant(path)
        repository.commit("Rework the kernels", branch="change")
    if project.build:
        repository.call(*project.build.split(), **CAPTURED)
    return repository


def describe(case, test):
    divergence = test.get("divergence") or {}
    words = [str(divergence[key])[:70] for key in ("kind", "kernel") if divergence.get(key)]
    if divergence.get("launch") is not None:
        words.append(f"launch {divergence['launch']}")
    if divergence.get("file"):
        words.append(f"at {divergence['file']}:{divergence.get('line')}")
    hunks = test.get("blame") or []
    spans = [(hunk["file"], hunk["first_line"], hunk["last_line"]) for hunk in hunks]
    blame = ", ".join(f"{file}:{first}-{last}" for file, first, last in spans) or "none"
    if spans and not any(f == case.file and first <= case.line <= last for f, first, last in spans):
        blame += f", but the bug is on line {case.line}"
    return f"{' '.join(words) or 'no divergence'}; blame {blame}"


def play(options, case):
    project = case.project
    repository = prepare(options, case.name, project, case)
    flags = ["--budget", f"{options.budget}s"]
    if project.build:
        flags += ["--build", project.build]
    for _ in range(RACE_PLAYS if case.kind == "race" else 1):
        shutil.rmtree(options.keep / case.name, ignore_errors=True)
        if tests := repository.failures(case.name, *flags, "--", *project.command):
            break
    else:
        return BAD_CASE, "the test did not fail on the change"
    test = tests[0]
    if test.get("verdict") != "new" and case.kind != "race":
        return BAD_CASE, f"{test.get('verdict')}: {test.get('evidence')}"
    result = mark(case, test.get("divergence") or {})
    return result, describe(case, test) + (f"; expected {case.kernel}" if result == WRONG else "")


def run_unchanged(options, project):
    run = prepare(options, project.name, project).call(*project.command, check=False, **CAPTURED)
    return (BAD_CASE, f"fails unchanged\n{run.stdout[-3000:]}") if run.returncode else (RIGHT, "")


def run_planted(options, case):
    repository = prepare(options, case.name, case.project, case)
    count = RACE_SAMPLES if case.kind == "race" else 1
    runs = [repository.call(*case.project.command, check=False, **CAPTURED) for _ in range(count)]
    failed = [run for run in runs if run.returncode]
    for run in failed:
        if MISMATCH not in run.stdout:
            return BAD_CASE, f"fails, but not in its comparison\n{run.stdout[-1000:]}"
    right = 0.2 <= len(failed) / count <= 0.8 if case.kind == "race" else bool(failed)
    return RIGHT if right else BAD_CASE, f"fails in {len(failed)} of {count}"


def row(action, options, subject):
    began = time.monotonic()
    try:
        result, detail = action(options, subject)
    except subprocess.CalledProcessError as error:
        result, detail = BAD_CASE, f"{error}\n{(error.stdout or '')[-2000:]}"
    except OSError as error:
        result, detail = BAD_CASE, str(error)
    print(f"{result:10}{subject.name:42}{time.monotonic() - began:4.0f} s  {detail}", flush=True)
    return result


def check_plain(options, pool, cases):
    projects = {case.project.name: case.project for case in cases}.values()
    rows = [pool.submit(row, run_unchanged, options, project) for project in projects]
    rows += [pool.submit(row, run_planted, options, case) for case in cases]
    right = sum(each.result() == RIGHT for each in rows)
    print(f"{right} of {len(rows)} trees pass or fail as they should")
    return right == len(rows)


def check_reports(options, pool, cases):
    results = list(pool.map(lambda case: row(play, options, case), cases))
    bugs, others = Counter(), Counter()
    for case, result in zip(cases, results):
        (bugs if case.kind == "kernel" else others)[result] += 1
    for title, counts in ("kernel bugs", bugs), ("host data and the race", others):
        tally = ", ".join(f"{counts[each]} {each}" for each in (RIGHT, NOT_FOUND, WRONG, BAD_CASE))
        print(f"{title}: {tally}")
    enough = bugs[RIGHT] * OUT_OF >= NEEDED * sum(bugs.values())
    return enough and RIGHT in results and WRONG not in results


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--culprit", type=Path, default=Path("build/culprit"), help="to check")
    parser.add_argument("--budget", type=int, default=240, help="seconds, for each case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="cases side by side")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for cases' names")
    parser.add_argument("--keep", type=Path, help="a folder for the repositories and results")
    parser.add_argument(
        "--plain",
        action="store_true",
        help="without culprit, check that each program passes unchanged and fails with each bug",
    )
    options = parser.parse_args()
    cases = [case for case in ALL if options.only.search(case.name)]
    if not cases:
        parser.error(f"--only matches none of {', '.join(case.name for case in ALL)}")
    if not options.plain and not options.culprit.is_file():
        parser.error(f"--culprit: there is no {options.culprit}")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        options.keep = (options.keep or Path(scratch)).resolve()
        (options.keep / "repositories").mkdir(parents=True, exist_ok=True)
        return 0 if (check_plain if options.plain else check_reports)(options, pool, cases) else 1


if __name__ == "__main__":
    sys.exit(main())
