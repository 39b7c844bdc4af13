"""Follows a suite that starts its own command again, as one does to preload a library."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Callable

# Edits the words and the variables of a command so that it loads the agent.
Loader = Callable[[list[str], dict[str, str]], None]


def _is_own_command(words: list[str]) -> bool:
    arguments = sys.argv[1:]
    program, rest = words[: len(words) - len(arguments)], words[len(words) - len(arguments) :]
    if rest != arguments or not program:
        return False
    main = sys.modules["__main__"]
    if program[-2:] == ["-m", main.__package__]:
        return True
    files = (sys.argv[0], getattr(main, "__file__", sys.argv[0]))
    return os.path.realpath(program[-1]) in map(os.path.realpath, files)


class Restarts:
    """Watches from its creation until `stop`. A test's own `exec` is left alone."""

    def __init__(self, load: Loader, names: Sequence[str]) -> None:
        """Takes the runner's variables of these names out of the environment."""
        self.hidden = {name: os.environ.pop(f"CULPRIT_{name}", "") for name in names}
        self.handed_over = False  # to a child, which has had the whole conversation
        self._load = load
        self._pid: int | None = os.getpid()
        self._execve = os.execve
        self._originals: list[tuple[object, str, object, object]] = []
        # The other members of both families call these.
        for name in ("execv", "execve"):
            self._replace(os, name, self._exec)
        for name in ("call", "run"):
            self._replace(subprocess, name, self._run)

    def _replace(self, module: object, name: str, handler: Callable[..., object]) -> None:
        original = getattr(module, name)

        @functools.wraps(original)
        def watched(*arguments: Any, **keywords: Any) -> object:
            if os.getpid() != self._pid:
                return original(*arguments, **keywords)
            return handler(original, *arguments, **keywords)

        setattr(module, name, watched)
        self._originals.append((module, name, original, watched))

    def follow_fork(self, hidden: Mapping[str, str]) -> None:
        self._pid = os.getpid()
        self.hidden.update(hidden)

    def stop(self) -> None:
        self._pid = None
        for module, name, original, watched in self._originals:
            if getattr(module, name) is watched:
                setattr(module, name, original)

    def _loaded(
        self, argv: Sequence[Any], env: Mapping[Any, Any] | None
    ) -> tuple[list[str], dict[str, str]]:
        words = list(map(os.fsdecode, argv))
        given = os.environ if env is None else env
        variables = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        variables.update((f"CULPRIT_{name}", value) for name, value in self.hidden.items() if value)
        self._load(words, variables)
        return words, variables

    def _exec(self, _: object, path: Any, argv: Sequence[Any], env: Any = None) -> None:
        words, variables = self._loaded(argv, env)
        self._execve(path if words[0] == os.fsdecode(argv[0]) else words[0], words, variables)

    def _run(
        self, original: Callable[..., object], args: Any, *more: Any, **options: Any
    ) -> object:
        # A suite that reads its child's output has a use of its own for that child.
        is_plain = not (more or options.get("stdout") or options.get("capture_output"))
        if is_plain and isinstance(args, (list, tuple)):  # noqa: SIM102
            if _is_own_command(list(map(os.fsdecode, args))):
                args, options["env"] = self._loaded(args, options.get("env"))
                self.handed_over = True
        return original(args, *more, **options)
