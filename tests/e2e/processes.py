"""Starting culprit in the background, and finding what it left behind."""

import subprocess
import time
from pathlib import Path

from harness import CULPRIT


def start(project, *words, env=None, **options):
    options.setdefault("stdout", subprocess.DEVNULL)
    return subprocess.Popen(
        [CULPRIT, *words], cwd=project.path, env=project.env | (env or {}), **options
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def survivors(project):
    """Every process of a project has its private home in the environment."""
    mark = f"HOME={project.env['HOME']}\0".encode()
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if mark in environment.read_bytes():
                found.append((environment.parent / "cmdline").read_bytes())
        except OSError:
            continue
    return found
