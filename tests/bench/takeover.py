"""What following a script adds: for each suite, and to a script that compiles 200 small files.

A shared machine's speed drifts by more than that within seconds. So copies of the script, with and
without culprit, take turns command by command, and each is timed from its start to its exit, less
its waits for a turn. CPU time includes what the runner does during those waits.

Run as: python tests/bench/takeover.py [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import CULPRIT

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
SUITES = 5
FILES = 200
NATIVE: list[str] = []
OPAQUE = [str(CULPRIT), "run", "--framework=command", "--"]
FOLLOWED = [str(CULPRIT), "run", "--"]


class Cost(NamedTuple):
    wall: float
    processor: float


def run_by_turns(launcher: list[str], folder: Path) -> Iterator[Cost]:
    """Goes on to the script's next wait for each item. The last one is the whole cost."""
    began = time.perf_counter()
    wall = 0.0
    process = subprocess.Popen(
        [*launcher, "sh", "ci.sh"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    with (folder / "turn").open("wb", 0) as turn, (folder / "waits").open("rb", 0) as waits:
        while waits.read(1):
            wall += time.perf_counter() - began
            yield Cost(wall, 0)
            began = time.perf_counter()
            turn.write(b"\n")
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    yield Cost(wall + time.perf_counter() - began, usage.ru_utime + usage.ru_stime)


def compare(
    files: dict[str, str], commands: list[str], launchers: list[list[str]]
) -> Iterator[list[Cost]]:
    """Gives each launcher's cost, for each round."""
    script = "set -e\nexec 3<turn 4>waits\n"
    script += "".join(f"echo >&4; read turn <&3\n{command}\n" for command in commands)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in launchers]
        for folder in folders:
            for name, text in {**files, "ci.sh": script}.items():
                (folder / name).write_text(text)
            os.mkfifo(folder / "turn")
            os.mkfifo(folder / "waits")
        for first in range(ROUNDS):
            runs = list(map(run_by_turns, launchers, folders))
            costs = [Cost(0, 0)] * len(runs)
            for turn in range(first, first + len(commands) + 1):
                for place in range(turn, turn + len(runs)):
                    costs[place % len(runs)] = next(runs[place % len(runs)])
            yield costs


def summarise(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def suites() -> None:
    files = {"test_one.py": "def test_one(): pass\n"}
    commands = [f"{sys.executable} -m pytest test_one.py"] * SUITES
    rounds = list(compare(files, commands, [NATIVE, FOLLOWED]))
    for at, name in enumerate(Cost._fields):
        alone = statistics.median(native[at] for native, _ in rounds)
        added = [(followed[at] - native[at]) / SUITES for native, followed in rounds]
        print(f"{SUITES} suites, {name}: {alone:.2f} s, {summarise(added, '+.3f')} s for each")


def compiling() -> None:
    files = {
        f"f{n}.c": f'#include <stdio.h>\nvoid f{n}(void) {{ puts("{n}"); }}\n' for n in range(FILES)
    }
    commands = [f"cc -O2 -c {name}" for name in files]
    rounds = list(compare(files, commands, [NATIVE, OPAQUE, FOLLOWED]))
    for at, name in enumerate(Cost._fields):
        alone = statistics.median(native[at] for native, _, _ in rounds)
        added = [followed[at] / native[at] - 1 for native, _, followed in rounds]
        share = [(followed[at] - opaque[at]) / native[at] for native, opaque, followed in rounds]
        print(
            f"{FILES} files, {name}: {alone:.2f} s, {summarise(added, '+.1%')}, "
            f"of which {summarise(share, '+.1%')} over --framework command"
        )


if __name__ == "__main__":
    suites()
    # Cores differ in speed too. On one, the runner's work cannot hide beside the compiler's.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    compiling()
