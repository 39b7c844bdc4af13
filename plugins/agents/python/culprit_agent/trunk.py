"""Keeps a trunk run from using the change's code, which would make every regression look old."""

from __future__ import annotations

import contextlib
import csv
import glob
import json
import os
import re
import sys
from importlib.machinery import PathFinder
from types import ModuleType
from urllib.parse import unquote, urlparse

from . import libc
from .layout import AGENTS, INSTALLED, SOURCE_FOLDERS, below, holds_package, real

# What an editable install leaves in site-packages to find the sources; it holds no project code.
SHIM = re.compile(r"__editable__|_editable|^_.*_loader\.py$")


def _file_of(module: object) -> str | None:
    # Lazy modules import on any attribute access.
    with contextlib.suppress(AttributeError):
        file = object.__getattribute__(module, "__dict__").get("__file__")
        if isinstance(file, str):
            return os.path.join(real(os.path.dirname(file)), os.path.basename(file))
    return None


def _is_in_environment(command: str) -> bool:
    """Whether it starts with an interpreter, or with a script installed beside this one."""
    name = os.path.basename(command.partition(" ")[0])
    return name.startswith("python") or (
        sys.prefix != "/usr" and os.path.isfile(os.path.join(sys.prefix, "bin", name))
    )


class Trunk:
    def __init__(self, checkout: str, worktree: str) -> None:
        self._checkout = real(checkout)
        self._worktree = real(worktree)
        prefixes = {real(sys.prefix), real(sys.base_prefix), AGENTS}
        # An environment may lie inside the checkout, and so may the worktree.
        self._not_the_change = [self._worktree]
        self._not_the_change += [path for path in prefixes if not below(self._checkout, path)]
        self._installed_from: dict[str, str] = {}
        self._scanned_sites: set[str] = set()
        self._seen_modules: set[str] = set()
        self._code_size = b""
        self._found: str | None = None
        self._starts_python = False
        self._redirect()
        sys.addaudithook(self._watch_children)

    def _watch_children(self, event: str, arguments: tuple[object, ...]) -> None:
        if event in ("subprocess.Popen", "os.system") and not self._starts_python:
            command = arguments[1] if event == "subprocess.Popen" else arguments[0]
            words = command if isinstance(command, (list, tuple)) else [command]
            # The third word is what a shell is given.
            paths = [word for word in words[:3] if isinstance(word, (str, bytes, os.PathLike))]
            self._starts_python = any(_is_in_environment(os.fsdecode(path)) for path in paths)

    def _installed_for_children(self) -> set[str]:
        """The project's packages as a child finds them; this process may never import them."""
        folders = [os.path.join(glob.escape(self._worktree), name) for name in SOURCE_FOLDERS]
        names = {
            os.path.basename(os.path.dirname(file))
            for folder in folders
            for file in glob.glob(os.path.join(folder, "*", "__init__.py"))
        }
        specs = (PathFinder.find_spec(name) for name in names - {"test", "tests"})
        return {real(spec.origin) for spec in specs if spec and spec.origin}

    def _in_checkout(self, path: str) -> bool:
        return (
            below(path, self._checkout)
            and not INSTALLED.match(path + "/x")
            and not any(below(path, folder) for folder in self._not_the_change)
        )

    def _moved(self, path: str) -> str:
        if os.path.isabs(path) and self._in_checkout(real(path)):
            return self._worktree + real(path)[len(self._checkout) :]
        return path

    def _redirect(self) -> None:
        for_children = [self._moved(path) for path in sys.path if self._moved(path) != path]
        sys.path[:] = map(self._moved, sys.path)
        for finder in sys.meta_path:
            module = sys.modules.get(getattr(finder, "__module__", ""))
            if isinstance(module, ModuleType) and "editable" in module.__name__:
                for holder in (module, finder):
                    for name, table in list(vars(holder).items()):
                        if isinstance(table, dict) and not name.startswith("__"):
                            for_children += self._redirect_table(table)
        sys.path_importer_cache.clear()
        # A child interpreter reads the install afresh, but PYTHONPATH comes first.
        inherited = [self._moved(path) for path in os.environ.get("PYTHONPATH", "").split(":")]
        paths = dict.fromkeys(path for path in inherited + for_children if path)
        if paths:
            os.environ["PYTHONPATH"] = ":".join(paths)

    def _redirect_table(self, table: dict[object, object]) -> list[str]:
        """Maps a finder's table of module names to paths. Gives the folders that hold them."""
        folders = []
        for name, value in table.items():
            if isinstance(value, (list, set)) and all(isinstance(path, str) for path in value):
                table[name] = type(value)(map(self._moved, value))
            elif isinstance(value, str) and self._moved(value) != value:
                table[name] = moved = self._moved(value)
                folder, leaf = os.path.split(moved.removesuffix("/__init__.py"))
                if leaf.removesuffix(".py") == name:
                    folders.append(folder)
        return folders

    def _scan_site(self, site: str) -> None:
        """Learns which files were installed from the checkout, and which from the worktree."""
        self._scanned_sites.add(site)
        for path in glob.glob(os.path.join(glob.escape(site), "*.dist-info", "direct_url.json")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                with open(path, encoding="utf-8") as file:
                    url = urlparse(json.load(file)["url"])
                source = real(unquote(url.path))
                if url.scheme != "file":
                    continue
                with open(os.path.join(os.path.dirname(path), "RECORD"), encoding="utf-8") as file:
                    for row in filter(None, csv.reader(file)):
                        self._installed_from[os.path.join(site, row[0])] = source

    def _is_foreign(self, path: str) -> bool:
        installed = INSTALLED.match(path)
        if not installed or below(path, self._worktree):
            return self._in_checkout(path)
        site, package = installed.groups()
        if site not in self._scanned_sites:
            self._scan_site(site)
        if SHIM.search(os.path.basename(path)):
            return False
        source = self._installed_from.get(path, "/")
        if below(source, self._worktree):
            return False
        return self._in_checkout(source) or holds_package(self._worktree, package)

    def foreign_file(self) -> str | None:
        """A module or library in use that comes from the change."""
        if not self._found:
            fresh = sys.modules.keys() - self._seen_modules
            self._seen_modules |= fresh
            files = {_file_of(sys.modules.get(name)) for name in fresh} | self._libraries()
            if self._starts_python:
                self._starts_python = False
                files |= self._installed_for_children()
            self._found = min(filter(self._is_foreign, filter(None, files)), default=None)
        return self._found

    def _libraries(self) -> set[str]:
        """Those that ctypes or an extension has loaded since the last call."""
        size = libc.code_size()
        if size == self._code_size:
            return set()
        self._code_size = size
        return {path for path in libc.mapped_code() if path.startswith("/")}
