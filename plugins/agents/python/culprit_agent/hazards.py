"""Decides whether a fork of this process could run tests, and names the import that spoiled it."""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import sys
import threading
from collections.abc import Set
from os import _exit
from time import perf_counter, sleep
from typing import Any, Callable

from . import deletion, forking, imports, libc
from .connections import Connections
from .fence import Fence
from .removals import Removals

# Starting a runtime takes longer than this, so most modules need no look.
SECONDS_BETWEEN_LOOKS = 0.01
# Threads that no test waits for, by the module of their code or by their name.
HARMLESS_PYTHON_THREADS = ("tqdm", "pytest_rerunfailures")
HARMLESS_NATIVE_THREADS = ("jemalloc_bg_thd",)
OMP_PAUSE_SOFT = 1
SUITE_FILE = re.compile(r"(conftest|test.*|.*_test)\.py")
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

# Runtimes that do not survive a fork: a name, a module, and whether it has started.
RUNTIMES: list[tuple[str, str, Callable[[Any], object]]] = [
    ("CUDA", "torch.cuda", lambda cuda: cuda._initialized),
    ("a JAX backend", "jax._src.xla_bridge", lambda bridge: bridge._backends),
    ("TensorFlow", "tensorflow.python.eager.context", lambda eager: eager._context._initialized),
    ("MPI", "mpi4py.MPI", lambda mpi: mpi.Is_initialized()),
]


def is_installed_file(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or bool(PACKAGE_FOLDERS & set(path.split(os.sep)))


def _thread_ids() -> set[int]:
    try:
        return {int(name) for name in os.listdir("/proc/self/task")}
    except OSError:
        return set()


def _native_name(thread_id: int) -> str | None:
    try:
        with open(f"/proc/self/task/{thread_id}/comm", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return None


def _is_harmless(thread: threading.Thread) -> bool:
    code = getattr(thread, "_target", None) or thread
    return str(getattr(code, "__module__", "")).startswith(HARMLESS_PYTHON_THREADS)


def _hip_started() -> bool:
    return any(
        os.path.realpath(f"/proc/self/fd/{fd}") == "/dev/kfd" for fd in forking.open_descriptors()
    )


def _stop_idle_pools(libraries: set[str], python_threads: Set[int]) -> None:
    """The pools start again when they are next needed."""
    for path in libraries:
        if os.path.basename(path).startswith("libgomp"):
            # A fork would wait for ever for the threads of GNU's pool.
            with contextlib.suppress(AttributeError):
                libc.loaded_library(path).omp_pause_resource_all(OMP_PAUSE_SOFT)
        elif "openblas" in os.path.basename(path):
            with contextlib.suppress(AttributeError):
                libc.loaded_library(path).blas_thread_shutdown_()
    if _thread_ids() <= python_threads:
        return
    # Others end their threads whenever the process forks. That comes last, since afterwards the
    # first write to each page is a fault.
    with contextlib.suppress(OSError):
        pid = forking.fork()
        if pid == 0:
            _exit(0)
        os.waitpid(pid, 0)


class Hazards:
    """Watches imports from its creation until `verdict`."""

    def __init__(self, fence: Fence) -> None:
        self._fence = fence
        self._importing: list[str] = []
        self._origins: dict[int | str, str] = {}
        self._obstacle = ""
        self._last_look = 0.0
        self._python_threads = 0
        self._connections = Connections(HARMLESS_PYTHON_THREADS)
        self._look()
        imports.observe(self)
        self._register = atexit.register
        vars(atexit)["register"] = self._watched_register
        self._tidies = False
        self._removals = Removals(is_installed_file)

    def _watched_register(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """A suite's own exit handler may check what its tests did, which only a worker knows."""
        if SUITE_FILE.fullmatch(os.path.basename(sys._getframe(1).f_code.co_filename)):
            self.forbid("registered an exit handler")
            self._tidies = True
        return self._register(function, *arguments, **keywords)

    def loading(self, name: str) -> None:
        self._glance()
        self._importing.append(name)

    def loaded(self, name: str, succeeded: bool) -> None:
        self._glance()
        self._importing.remove(name)
        if name == "shutil":
            self._removals.watch_loaded_modules()

    def forbid(self, deed: str) -> None:
        """What is being imported has done something that its forks must not share."""
        self._obstacle = self._obstacle or f"{self._importer()} {deed}"

    def _importer(self) -> str:
        if not self._importing:
            return "starting the suite"
        outer, inner = self._importing[0], self._importing[-1]
        if inner == outer or os.path.basename(outer) == f"{inner.rpartition('.')[2]}.py":
            return f"importing {outer}"
        return f"importing {inner} (from {outer})"

    def _glance(self) -> None:
        due = perf_counter() - self._last_look > SECONDS_BETWEEN_LOOKS
        # The outermost import always gets a look, so at least it is named rightly.
        if due or len(self._importing) == 1 or threading.active_count() != self._python_threads:
            self._look()

    def _look(self) -> None:
        if self._obstacle:
            return
        runtime = self._started_runtime()
        if runtime:
            self.forbid(f"started {runtime}")
        for thread_id in _thread_ids() - self._origins.keys():
            self._origins[thread_id] = self._importer()
        self._python_threads = threading.active_count()
        self._last_look = perf_counter()

    def _started_runtime(self) -> str | None:
        if self._fence.device_count() is not None:
            return "CUDA"
        for name, module, has_started in RUNTIMES:
            with contextlib.suppress(AttributeError):
                if module in sys.modules and has_started(sys.modules[module]):
                    return name
        return None

    def _needed_thread(self) -> tuple[int, str] | None:
        python_threads = {thread.native_id or 0: thread for thread in threading.enumerate()}
        # In a fork, older interpreters go on giving the parent's id.
        python_threads[threading.get_native_id()] = threading.current_thread()
        for thread_id, thread in python_threads.items():
            if thread is not threading.current_thread() and not _is_harmless(thread):
                return thread_id, thread.name
        if not _thread_ids() - python_threads.keys():
            return None
        libraries = libc.mapped_code()
        _stop_idle_pools(libraries, python_threads.keys())
        harmless: set[str | None] = {None, *HARMLESS_NATIVE_THREADS}
        if any(os.path.basename(path).startswith(("libomp", "libiomp")) for path in libraries):
            # LLVM's and Intel's pools start afresh in a fork. Their threads have no name.
            harmless.add(_native_name(os.getpid()))
        for pause in (0, 0.002, 0.02):  # A thread stays listed for a moment after it is joined.
            sleep(pause)
            names = {id: _native_name(id) for id in _thread_ids() - python_threads.keys()}
            needed = [(id, str(name)) for id, name in names.items() if name not in harmless]
            if not needed:
                return None
        return min(needed)

    def verdict(self) -> str:
        """Why forking is unsafe; empty if it is safe."""
        imports.stop_observing(self)
        self._connections.stop_watching()
        vars(atexit)["register"] = self._register
        self._removals.stop_watching()
        if not libc.AVAILABLE:
            return "this Python has no ctypes"
        obstacle = self.started_something()
        if not obstacle and not deletion.can_be_disabled():
            return "without seccomp here, a fork could delete what the others need"
        return obstacle

    def is_exclusive(self) -> bool:
        """Whether a second process that collects the suite could get in this one's way."""
        return self._tidies or self._removals.seen or self.serves()

    def serves(self) -> bool:
        """Whether it may hold a port for as long as it lives."""
        return self._connections.hold_an_address()

    @property
    def seen(self) -> bool:
        return bool(self._obstacle)

    def started_something(self) -> str:
        """What the imports so far have started that a fork would lack or share."""
        self._look()
        if self._obstacle:
            return self._obstacle
        if _hip_started():
            return "importing the suite started HIP"
        thread = self._needed_thread()
        if thread:
            origin = self._origins.get(thread[0], self._importer())
            return f"{origin} started a thread ({thread[1]})"
        if self._connections.lead_out():
            return "importing the suite left a connection to another process open"
        if self._connections.await_callers():
            return "importing the suite left a port open"
        return ""
