"""Keeps track of the store's folder, which a person may rename while a batch runs."""

import fcntl
import os
import sys
import weakref
from pathlib import Path

_LONGEST_PATH = 1024


class OpenFolder:
    """Holds a folder open, so that the system can say where it is now."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        self._identity = os.fstat(self._descriptor)
        self.close = weakref.finalize(self, os.close, self._descriptor)

    def find(self) -> Path | None:
        """Where the folder is, or None if it has been deleted."""
        if self._is_at(self._path):
            return self._path
        try:
            path = self._ask_the_system()
        except OSError:
            return None
        return path if self._is_at(path) else None

    def _is_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(path.stat(), self._identity)
        except OSError:
            return False

    def _ask_the_system(self) -> Path:
        if sys.platform == "darwin":
            path = fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(_LONGEST_PATH))
            return Path(os.fsdecode(path.rstrip(b"\0")))
        return Path(f"/proc/self/fd/{self._descriptor}").readlink()
