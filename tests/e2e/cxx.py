"""Compiles C and C++ test programs once, and keeps them under the build folder by content."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

from harness import BUILD

CACHE = BUILD / "compiled"
SUITES = Path(__file__).parent / "suites"
GTEST = ("-lgtest", "-pthread")
GTEST_MAIN = ("-lgtest_main", *GTEST)


def _cached(name, inputs, command):
    digest = hashlib.sha256(repr(command).encode())
    for path in inputs:
        digest.update(Path(path).read_bytes())
    target = CACHE / digest.hexdigest()[:16] / name
    target.parent.mkdir(parents=True, exist_ok=True)
    with (target.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            partial = target.with_name("partial")
            words = [*map(str, command), "-o", partial]
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            partial.rename(target)
    return target


def source(name, text):
    """A file that holds `text`, at a path that stays the same while the text does."""
    path = CACHE / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def compile_object(path, flags=()):
    compiler = "cc" if Path(path).suffix == ".c" else "c++"
    inputs = [path, *sorted(SUITES.glob("*.h"))] if Path(path).parent == SUITES else [path]
    return _cached(Path(path).stem + ".o", inputs, [compiler, "-O0", "-g1", *flags, "-c", path])


def program(name, *sources, flags=(), link=()):
    """Each source is compiled once for its `flags`, however many programs it is linked into."""
    objects = [compile_object(path, flags) for path in sources]
    return _cached(name, [], ["c++", *objects, *link])
