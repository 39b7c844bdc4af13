"""Leads an interpreter of the job's environment to a tree's code instead of the change's.

What the tree's build installs goes into a layer (culprit_layer.py), and comes first on the path.
An editable install of the change is pointed at the tree. None of this is relied on: whatever still
reaches the change is seen by the runner's watcher.
"""

from __future__ import annotations

import os
import site
import sys

HOOKS = os.path.dirname(os.path.abspath(__file__))
SLOT = os.path.dirname(HOOKS)
TREE = os.path.join(SLOT, "tree")
with open(os.path.join(HOOKS, "project"), "rb") as _file:
    CHECKOUT, SCRATCH, *NAMES = os.fsdecode(_file.read()).split("\0")[:-1]
INSTALLERS = ("pip", "__pip-runner__.py", "setup.py", "installer", "flit")


def below(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def is_building() -> bool:
    return os.path.exists(os.path.join(HOOKS, "building"))


def is_own(prefix: str) -> bool:
    return below(prefix, SLOT) or below(prefix, os.path.realpath(SCRATCH))


def layer_of(prefix: str) -> str:
    """That of a virtual environment in the checkout has its place in the tree."""
    if below(prefix, CHECKOUT) and prefix != CHECKOUT and os.path.exists(prefix + "/pyvenv.cfg"):
        return TREE + prefix[len(CHECKOUT) :]
    version = "{}.{}".format(*sys.version_info)
    return os.path.join(SLOT, "layers", version + prefix.replace("/", "-"))


def site_of(layer: str) -> str:
    threads = "t" if "t" in sys.abiflags else ""
    return "{}/lib/python{}.{}{}/site-packages".format(layer, *sys.version_info[:2], threads)


def _moved(path: object) -> object:
    if not isinstance(path, str) or not os.path.isabs(path) or "-packages" in path:
        return path
    real = os.path.realpath(path)
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    if not below(real, CHECKOUT) or is_own(real):
        return path
    if any(below(real, prefix) and not below(CHECKOUT, prefix) for prefix in prefixes):
        return path
    return TREE + real[len(CHECKOUT) :]


def _editable_finders() -> list[tuple[object, str]]:
    named = [(finder, getattr(finder, "__module__", "")) for finder in sys.meta_path]
    return [(finder, name) for finder, name in named if "editable" in name and name in sys.modules]


def _move_table(table: dict[object, object]) -> None:
    for name, value in table.items():
        is_many = isinstance(value, (list, set))
        table[name] = type(value)(map(_moved, value)) if is_many else _moved(value)  # type: ignore[call-arg, call-overload]


def point_at_tree() -> None:
    sys.path[:] = [str(_moved(entry)) for entry in sys.path]
    for finder, module in _editable_finders():
        for holder in (sys.modules[module], finder):
            for name, table in list(vars(holder).items()):
                if isinstance(table, dict) and not name.startswith("__"):
                    _move_table(table)


def drop_finders_that_hide(folder: str) -> None:
    """An editable install's finder may come before the path, where the layer has the package."""
    installed = [name.partition("-")[0].lower() for name in os.listdir(folder) if "-info" in name]
    hiding = [
        (finder, module)
        for finder, module in _editable_finders()
        if not below(str(sys.modules[module].__file__), SLOT)
        and any(f"_{name}_" in f"{module}_".lower() for name in installed)
    ]
    # A virtual environment's path files run twice, so one module may have two finders.
    for finder, module in hiding:
        sys.meta_path.remove(finder)  # type: ignore[arg-type]
        sys.modules.pop(module, None)


def _put_first(folder: str) -> None:
    drop_finders_that_hide(folder)
    sites = [at for at, entry in enumerate(sys.path) if entry.endswith("-packages")]
    place = sites[0] if sites else len(sys.path)
    # Before its path files run, since they import finders that the environment may have too.
    sys.path.insert(place, folder)
    count = len(sys.path)
    site.addsitedir(folder)
    added, sys.path[count:] = sys.path[count:], []
    sys.path[place + 1 : place + 1] = added


def _start_again_in_layer() -> None:
    with open("/proc/self/cmdline", "rb") as file:
        words = os.fsdecode(file.read()).split("\0")[1:-1]
    if any(os.path.basename(word).rstrip("0123456789.") in INSTALLERS for word in words[:4]):
        import culprit_layer

        python = culprit_layer.interpreter()
        os.environ.pop("PIP_USER", None)
        os.execv(python, [python, *(word for word in words if word != "--user")])


def enter() -> None:
    prefix = os.path.realpath(sys.prefix)
    if not is_own(prefix):
        if is_building():
            _start_again_in_layer()
        if os.path.isdir(site_of(layer_of(prefix))):
            _put_first(site_of(layer_of(prefix)))
    point_at_tree()


def chain(layer: str, views: list[str], sites: list[str]) -> None:
    """Called from a layer's path file, so that its own interpreter finds the job's packages."""
    if os.path.realpath(sys.prefix) == layer:
        for folder in views if is_building() else sites:
            # With no known paths, pip's isolated builds can tell what this adds, and take it out.
            site.addsitedir(folder, set())
        if not is_building():
            drop_finders_that_hide(site_of(layer))
        point_at_tree()
