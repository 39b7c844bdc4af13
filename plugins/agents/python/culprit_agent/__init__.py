"""Lists, forks and runs Python tests. docs/contributing/agents.md gives the protocol."""

import sys
from importlib.machinery import FileFinder, SourceFileLoader

# Every Python program of a script loads this, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


class _KeepingBytecode(SourceFileLoader):
    """Images often forbid bytecode, and each process would spend 0.1 s compiling this package."""

    def get_code(self, name: str) -> "CodeType | None":
        forbidden, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            return super().get_code(name)
        finally:
            sys.dont_write_bytecode = forbidden


for _folder in (__path__[0], f"{__path__[0]}/drivers"):
    sys.path_importer_cache[_folder] = FileFinder(_folder, (_KeepingBytecode, [".py"]))
