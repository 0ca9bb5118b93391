"""The file lock that shows whether a batch's process still lives."""

import errno
import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.places import KEEP_ELSEWHERE
from workbench.common.text import shown

# How NFS, SMB and the like refuse a lock.
_NO_LOCKS = (errno.EBADF, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL)


@contextmanager
def taking_turns(store_folder: Path) -> Iterator[None]:
    """Waits until no other process is making or upgrading the store. Raises InputError on NFS."""
    # NFS refuses this lock on a file that is open only for reading. That is as well: SQLite's
    # write-ahead log is not safe there, and nothing has been spent yet.
    with (store_folder / ".gitignore").open() as turn:
        _lock(turn, fcntl.LOCK_EX, store_folder)
        yield


@contextmanager
def holding(store_folder: Path, uid: str) -> Iterator[None]:
    """Marks the batch as alive. The system drops the lock however the process ends."""
    (store_folder / "locks").mkdir(exist_ok=True)
    with (store_folder / "locks" / uid).open("a") as lock:
        # A viewer's look takes the lock for an instant, so one refusal proves nothing.
        for _ in range(50):
            if _take(lock, fcntl.LOCK_EX, store_folder):
                break
            time.sleep(0.01)
        else:
            raise InputError(
                "That batch is still running.", NextStep("stop", "Wait for it, or {do}.")
            )
        yield


def is_held(store_folder: Path, uid: str) -> bool:
    try:
        with (store_folder / "locks" / uid).open() as lock:
            return not _take(lock, fcntl.LOCK_SH, store_folder)
    except FileNotFoundError:
        return False


def _take(file: IO[str], how: int, store_folder: Path) -> bool:
    try:
        _lock(file, how | fcntl.LOCK_NB, store_folder)
    except BlockingIOError:
        return False
    return True


def _lock(file: IO[str], how: int, store_folder: Path) -> None:
    try:
        fcntl.flock(file, how)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise InputError(
            f"{shown(store_folder)} is on a disk whose file locks the store cannot use, such as "
            f"NFS. {KEEP_ELSEWHERE}",
            file=store_folder,
        ) from None
