"""A run's folder: a fresh copy of the fixture, made only if something asks for it."""

import filecmp
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

# For each name in a folder: its size, and the times of its last write and last change.
Listing = dict[str, tuple[int, int, int]]
# A shell script that deletes our temporary folders once our end of a pipe closes, which happens
# however this process ends.
_SWEEPER = 'exec 3<&0; { read -r _ <&3; rm -rf -- "$0"*; } >/dev/null 2>&1 &'


class Workspace:
    """The temporary folder in which one run works.

    It lies outside the user's repository under a neutral name, because agents read both their path
    and the folders above it. By itself it is no security boundary.
    """

    def __init__(
        self,
        fixture: Callable[[], Path | None] = lambda: None,
        changes: Path | None = None,
        deleted: Iterable[str] = (),
    ) -> None:
        """With `changes` and `deleted`, it rebuilds the folder as a stored run left it."""
        self._fixture, self._changes = fixture, changes
        self._deleted = list(deleted)
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._listing: Listing | None = None

    @property
    def used(self) -> bool:
        """Whether the run's folder has been made."""
        return self._listing is not None

    @property
    def scratch(self) -> Path:
        """A folder for files that are passed to a command, but are no part of the run."""
        if not self._temporary:
            self._temporary = temporary_folder()
            self._scratch = Path(self._temporary.name).resolve()
        return self._scratch

    @property
    def outbox(self) -> Path:
        """A folder for files that a command passes back. It is writable even when isolated."""
        (self.scratch / "out").mkdir(exist_ok=True)
        return self.scratch / "out"

    @property
    def folder(self) -> Path:
        """The run's folder. The first use copies the fixture, so ask for it in a thread."""
        folder = self.scratch / "work"
        if self._listing is None:
            folder.mkdir()
            copy_folder(self._fixture(), folder)
            for name in sorted(self._deleted, reverse=True):
                if name.endswith("/"):
                    shutil.rmtree(folder / name, ignore_errors=True)
                else:
                    (folder / name).unlink(missing_ok=True)
            copy_folder(self._changes, folder)
            self._listing = listing(folder)
        return folder

    def changes(self) -> tuple[list[str], list[str]]:
        """The files written, and those deleted, since the folder was made."""
        if self._listing is None:
            return [], []
        now = listing(self.folder)
        written = [name for name, stamp in now.items() if self._listing.get(name) != stamp]
        return sorted(written), sorted(self._listing.keys() - now.keys())

    def is_as_in_fixture(self, file: Path) -> bool:
        """Whether a file in the folder came from the fixture, and the run left it unchanged."""
        fixture = self._fixture()
        if not (fixture and file.is_relative_to(self.folder)):
            return False
        original = fixture / file.relative_to(self.folder)
        return original.is_file() and filecmp.cmp(original, file, shallow=False)

    def forget_changes(self) -> None:
        """Counts what the folder holds now as given to the run, not as written by it."""
        self._listing = listing(self.folder)

    def discard(self) -> None:
        """Deletes the folder. The next use starts afresh."""
        if self._temporary:
            self._temporary.cleanup()
        self._temporary = self._listing = None


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Makes a temporary folder that is removed even if this process is killed."""
    prefix = _start_sweeper(tempfile.gettempdir())
    return tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)


@cache
def _start_sweeper(parent: str) -> str:
    """Starts the sweeper for `parent`, once. Returns the prefix of the names that it deletes."""
    prefix = f"job-{uuid.uuid4().hex[:12]}-"
    watched, _never_closed = os.pipe()
    sweeper = ["/bin/sh", "-c", _SWEEPER, str(Path(parent, prefix))]
    subprocess.run(
        sweeper, stdin=watched, cwd="/", env={"PATH": os.defpath}, start_new_session=True
    )
    os.close(watched)
    return prefix


def copy_folder(source: Path | None, target: Path) -> None:
    if source and source.is_dir():
        copy_files(source, target, listing(source))


def copy_files(source: Path, target: Path, names: Iterable[str]) -> None:
    """Copies the named files. Links stay links, and a name that ends in a slash is a folder."""
    for name in names:
        to = target / name
        to.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            to.mkdir(exist_ok=True)
        else:
            to.unlink(missing_ok=True)  # Never write through a link.
            shutil.copy2(source / name, to, follow_symlinks=False)


def listing(folder: Path) -> Listing:
    """Lists everything under a folder, without following links. Folders end in a slash."""
    found: Listing = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        for entry in os.scandir(folder / prefix):
            if entry.is_dir(follow_symlinks=False):
                subfolder = f"{prefix}{entry.name}/"
                pending.append(subfolder)
                found[subfolder] = (0, 0, 0)
            elif entry.is_symlink() or entry.is_file():
                stat = entry.stat(follow_symlinks=False)
                found[prefix + entry.name] = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return found
