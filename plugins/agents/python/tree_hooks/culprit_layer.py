"""Makes the layer over this interpreter's environment: a virtual one that a tree installs into.

While the tree is built, installers must see the job's third-party packages as present and the
project as absent. So the layer then reaches the environment through a view, a folder of links that
leaves the project out, and has a stub of each package's records, as uv looks nowhere else. The
runner removes the stubs after the build.
"""

from __future__ import annotations

import csv
import fcntl
import glob
import os
import re
import site
import sys
import venv
from urllib.parse import unquote

from culprit_tree import CHECKOUT, HOOKS, NAMES, SLOT, is_own, layer_of, site_of

CHAIN = "~culprit.pth"  # sorts after the path files of what is installed here


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)


def _is_project(info: str) -> bool:
    name = re.sub(r"[_.]+", "-", os.path.splitext(os.path.basename(info))[0].partition("-")[0])
    origin = unquote(_read(os.path.join(info, "direct_url.json")))
    return name.lower() in NAMES or bool(re.search(f'file://{re.escape(CHECKOUT)}[/"]', origin))


def _infos(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith("-info")]


def _entries_of_project(folder: str) -> set[str]:
    """A folder with no __init__.py may hold the modules of other packages too, and stays."""
    found = set()
    for info in filter(_is_project, _infos(folder)):
        found.add(os.path.basename(info))
        for row in filter(None, csv.reader(_read(os.path.join(info, "RECORD")).splitlines())):
            top, _, rest = row[0].partition("/")
            if rest in ("", "__init__.py"):
                found.add(top)
    return found


def _make_view(folder: str, view: str) -> str:
    os.makedirs(view, exist_ok=True)
    for name in set(os.listdir(folder)) - _entries_of_project(folder) - set(os.listdir(view)):
        os.symlink(os.path.join(folder, name), os.path.join(view, name))
    return view


def _make_stub(info: str, folder: str) -> None:
    """Its record lists only itself, so that replacing the package removes nothing else."""
    name = os.path.basename(info)
    stub = os.path.join(folder, name)
    if not name.endswith(".dist-info") or _is_project(info) or os.path.exists(stub):
        return
    os.mkdir(stub)
    files = [file for file in os.listdir(info) if file != "RECORD"]
    for file in files:
        os.symlink(os.path.join(info, file), os.path.join(stub, file))
    _write(os.path.join(stub, "STUB"), "")
    listed = [f"{name}/{file},,\n" for file in [*files, "STUB", "RECORD"]]
    _write(os.path.join(stub, "RECORD"), "".join(listed))


def _copy_programs(prefix: str, layer: str) -> None:
    """A script may call .venv/bin/pytest, which must then run in the layer."""
    for program in glob.glob(os.path.join(glob.escape(prefix), "bin", "*")):
        copy = os.path.join(layer, "bin", os.path.basename(program))
        if os.path.lexists(copy):
            continue
        is_small = os.path.isfile(program) and os.path.getsize(program) < 4096
        if is_small and "sys.exit(" in (text := _read(program)):
            _write(copy, text.replace(prefix, layer))
            os.chmod(copy, 0o755)
        else:
            os.symlink(program, copy)


def _make(prefix: str, layer: str) -> None:
    venv.create(layer, symlinks=True)
    _write(os.path.join(layer, ".gitignore"), "*\n")
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    own = site.getsitepackages()
    sites = [path for path in sys.path if path in user + own and os.path.isdir(path)]
    sites = list(dict.fromkeys(sites))
    views = [_make_view(path, os.path.join(SLOT, "views") + path) for path in sites]
    stubbed: set[str] = set()
    for folder in sys.path:
        if folder.endswith("-packages") and os.path.isdir(folder) and not is_own(folder):
            infos = {os.path.basename(info).partition("-")[0]: info for info in _infos(folder)}
            for name in infos.keys() - stubbed:
                _make_stub(infos[name], site_of(layer))
            stubbed |= infos.keys()
    if not layer.startswith(os.path.join(SLOT, "layers")):
        _copy_programs(prefix, layer)
    call = f"import culprit_tree; culprit_tree.chain({layer!a}, {views!a}, {sites!a})"
    _write(os.path.join(site_of(layer), CHAIN), f"import sys; sys.path.append({HOOKS!a}); {call}\n")


def interpreter() -> str:
    """The one to install with. Makes the layer if it is not there yet."""
    prefix = os.path.realpath(sys.prefix)
    if is_own(prefix):
        return sys.executable
    layer = layer_of(prefix)
    with open(os.path.join(HOOKS, "building"), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(os.path.join(layer, "pyvenv.cfg")):
            _make(prefix, layer)
    return os.path.join(layer, "bin", "python")


if __name__ == "__main__":
    sys.stdout.write(interpreter())
