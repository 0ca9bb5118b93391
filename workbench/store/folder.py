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
        # Of a link to another disk, it is the folder that holds the link that may be renamed.
        self._link = path.name if path.is_symlink() else ""
        self._descriptor = os.open(path.parent if self._link else path, os.O_RDONLY)
        self._identity = path.stat()
        self.close = weakref.finalize(self, os.close, self._descriptor)

    def find(self) -> Path | None:
        """Where the folder is, or None if it has been deleted."""
        if self._is_at(self._path):
            return self._path
        try:
            path = self._ask_the_system() / self._link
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
