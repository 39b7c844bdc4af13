"""The tree and the manual agree."""

import re
import subprocess
from pathlib import Path

from harness import BUILD, ROOT

IO_HEADERS = r"#include .(unistd|fcntl|base/(files|command|clock)|model/(journal|folder))"


def test_includes_point_one_way():
    table = (ROOT / "docs/contributing/architecture.md").read_text()
    folders = re.findall(r"^\| `((?:runner|plugins)/\w+)` \|", table, re.MULTILINE)
    assert {f"runner/{path.name}" for path in (ROOT / "runner").iterdir()} <= set(folders)
    names = [folder.split("/")[1] for folder in folders]
    for place, folder in enumerate(folders):
        for file in (ROOT / folder).rglob("*.[ch]"):
            included = set(re.findall(r'#include "(\w+)/', file.read_text()))
            assert included <= set(names[: place + 1]), file


def files_that_each_file_calls():
    sources = [*ROOT.glob("runner/**/*.c"), *ROOT.glob("plugins/f*/**/*.c")]
    folders = list(BUILD.glob("CMakeFiles/culprit*.dir"))
    names = {}
    for source in sources:
        name = str(source.relative_to(ROOT))
        (compiled,) = filter(Path.exists, (folder / f"{name}.o" for folder in folders))
        names[str(compiled)] = name
    homes, wanted = {}, {name: [] for name in names.values()}
    for line in subprocess.check_output(["nm", "-gPA", *names], text=True).splitlines():
        compiled, _, entry = line.rpartition(": ")
        symbol, kind = entry.split()[:2]
        if kind == "U":
            wanted[names[compiled]].append(symbol)
        else:
            homes[symbol] = names[compiled]
    return {name: {homes[each] for each in used if each in homes} for name, used in wanted.items()}


def test_no_more_than_four_files_call_each_other_in_a_circle():
    reaches = files_that_each_file_calls()
    assert "runner/schedule/plan.c" in reaches["runner/session/loop.c"]
    for middle, onward in reaches.items():
        for reached in reaches.values():
            if middle in reached:
                reached |= onward
    for name, reached in reaches.items():
        circle = sorted(other for other in reached if name in reaches[other])
        assert len(circle) <= 4, circle


def test_policy_does_no_io():
    for folder in ("runner/schedule", "runner/verdict"):
        for file in (ROOT / folder).glob("*.c"):
            assert not re.search(IO_HEADERS, file.read_text()), file
