"""Reading from the journal what helped a rerun."""

import json

from harness import CULPRIT, PYTEST


def leftovers(project, key="leftover", wrapper=(), words=PYTEST, with_doubts=False):
    """Runs the suite, and names what each rerun with cold caches was helped by."""
    done = project.call(*wrapper, CULPRIT, "run", "--no-trunk", *["--"][: len(words)], *words)
    assert done.returncode == 1
    assert "Sanitizer" not in done.stderr
    records = map(json.loads, (project.path / "culprit-out/journal.jsonl").read_text().splitlines())
    return sorted(
        ""
        if details.get("doubtful") and not with_doubts
        else details.get(key, "").rpartition("/")[2]
        for record in records
        if record.get("purpose") == "cold-cache"
        for details in [record.get("details", {})]
    )
