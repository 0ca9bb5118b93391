"""Writes the log of a recorded program: private, out of git, and on disk call by call."""

import fcntl
import json
import mmap
import os
import re
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import STORE, store_folder
from workbench.common.text import append_lines, shown
from workbench.importers.logs.formats.recorded import HEAD, LINE_START
from workbench.wire.model import Json


def usual_log(root: Path) -> Path:
    """A new name in the store's folder, which git ignores."""
    return store_folder(root) / "logs" / f"{datetime.now():%Y-%m-%d-%H%M%S}-{os.getpid()}.jsonl"


class LogFile:
    """A log that is open for more calls. Raises InputError for a file that is not to be one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(
                f"{shown(path)} is not a file. Name one, such as calls.jsonl.", file=path
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            undo.callback(self.close)
            self._take_over()
            _ask_git_to_ignore(path.resolve())
            undo.pop_all()

    def close(self) -> None:
        os.close(self._file)

    def add(self, call: Json) -> None:
        """Returns once the call is on disk. Raises OSError, and then leaves no part of it."""
        line, size = f"{json.dumps(HEAD | call)}\n".encode(), os.fstat(self._file).st_size
        try:
            while line:
                line = line[os.write(self._file, line) :]
            os.fsync(self._file)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file, size)
            raise

    def _take_over(self) -> None:
        """Makes sure that the file is ours alone, and that it ends with a whole line."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another `workbench record` is writing {shown(self.path)}. Name another file."
            ) from None
        if start := os.pread(self._file, len(LINE_START), 0):
            if start != LINE_START.encode():
                raise InputError(
                    f"{shown(self.path)} is not a log that `workbench record` wrote, so it was "
                    "left as it is. Name a new file.",
                    file=self.path,
                )
            with mmap.mmap(self._file, 0, access=mmap.ACCESS_READ) as data:
                whole = data.rfind(b"\n") + 1
                rest = data[whole:]
            try:
                json.loads(rest)
            except ValueError:
                os.ftruncate(self._file, whole)
            else:
                os.write(self._file, b"\n")
        os.fchmod(self._file, 0o600)


def _ask_git_to_ignore(file: Path) -> None:
    """Names the file in the .gitignore beside it, if it is in a repository or under this folder."""
    is_in_repository = any(os.path.lexists(each / ".git") for each in file.parents)
    if not (is_in_repository or Path.cwd() in file.parents):
        return
    if STORE in file.parts:  # It is ignored as a whole.
        return
    ignore = file.parent / ".gitignore"
    line = b"/" + re.sub(rb"([\\*?\[ ])", rb"\\\1", os.fsencode(file.name))
    before = ignore.read_bytes() if ignore.exists() else b""
    if line not in before.splitlines():
        append_lines(ignore, line + b"\n")
