"""The file lock that shows whether a batch's process still lives."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workbench.common.errors import InputError


@contextmanager
def holding(store_folder: Path, uid: str) -> Iterator[None]:
    """Marks the batch as alive. The system drops the lock however the process ends."""
    (store_folder / "locks").mkdir(exist_ok=True)
    with (store_folder / "locks" / uid).open("a") as lock:
        # A viewer's look takes the lock for an instant, so one refusal proves nothing.
        for _ in range(50):
            if _take(lock, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise InputError("That batch is still running. Wait for it, or run `workbench stop`.")
        yield


def is_held(store_folder: Path, uid: str) -> bool:
    try:
        with (store_folder / "locks" / uid).open() as lock:
            return not _take(lock, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(file: IO[str], how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
