"""Serves runs from a fork of this very process, which has the functions that no file defines."""

import fcntl
import gc
import os
import signal
import socket
import stat
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from workbench.sandbox.fork_server import ForkServer
from workbench.sandbox.forking import ForkingPython, request_for

# By each file that stands for one of a snapshot's functions.
_snapshots: dict[Path, "ProcessCopy"] = {}
_LOOK_EVERY_S = 0.5
_STUCK = (
    "It waits for a thread, and a forked run has none of the program's. Make the pool or the "
    "thread inside the function."
)


class ProcessCopy:
    def __init__(self, requests: socket.socket) -> None:
        self._python = ForkingPython(requests, None)

    async def run(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, stdin: Path, **options: Any
    ) -> int:
        """As `run_process`, for a Python and one of our scripts. Raises OSError."""
        script = list(dropwhile(lambda word: word.startswith("-"), argv[1:]))
        request = request_for(script, cwd, stdin, env)
        code = await self._python.run(request, options["stdout"], options["stderr"])
        if code is None:
            raise OSError("The Python that has the function could not be forked")
        return code


def snapshot_for(file: Path | None) -> ProcessCopy | None:
    return _snapshots.get(file) if file else None


@contextmanager
def snapshot(files: Sequence[Path], prepare: Callable[[], Callable[[], None]]) -> Iterator[None]:
    """Forks this process as it is now, so that runs can call the functions that it holds.

    `files` stand for those functions in the scenario. The fork calls `prepare` once, and each run,
    in a fork of its own, calls what that returns.
    """
    requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    has_threads = threading.active_count() > 1
    with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not (process := os.fork()):  # Python warns of other threads, which no run gets.
            _serve(theirs.fileno(), prepare, has_threads)
    _snapshots.update(dict.fromkeys(files, ProcessCopy(requests)))
    try:
        yield
    finally:
        for file in files:
            del _snapshots[file]
        requests.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(process, signal.SIGKILL)  # Its runs have all ended.
            os.waitpid(process, 0)


def _serve(requests: int, prepare: Callable[[], Callable[[], None]], had_threads: bool) -> NoReturn:
    try:
        os.setsid()
        gc.disable()  # Collecting the program's garbage here would delete its temporary files.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        files = _let_go_of_descriptors(requests)
        _kept = sys.stdin, sys.stdout, sys.stderr  # Freeing them would flush them again.
        sys.stdout, sys.stderr = (
            open(x, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
            for x in (1, 2)
        )
        sys.excepthook = sys.__excepthook__
        run = prepare()
        os.environ.clear()  # Each request has all of its variables.

        def main() -> None:
            for file in files:
                _reopen(file)
            if had_threads:
                threading.Thread(target=_end_once_stuck, daemon=True).start()
            run()

        gc.freeze()
        gc.enable()
        ForkServer(main, requests, lambda: True).serve()
    finally:
        os._exit(0)


def _end_once_stuck() -> None:
    """Ends a run that waits for ever, as on a pool whose threads stayed in the calling program.

    Python cannot say whether a thread is blocked, so this looks at what each one is running. The
    run is stuck if all are in the same wait as at the last look, since none is left to wake them.
    """
    last: list[FrameType] = []
    while True:
        time.sleep(_LOOK_EVERY_S)
        if (waits := _endless_waits()) and waits == last:
            print(_STUCK, file=sys.stderr)
            os._exit(1)
        last = waits


def _endless_waits() -> list[FrameType]:
    """What the other threads are running, if all of them wait with no timeout. Else nothing."""
    frames = [x for thread, x in sys._current_frames().items() if thread != threading.get_ident()]
    wait = threading.Condition.wait.__code__  # Futures, queues and events all wait there.
    return frames if all(x.f_code is wait and x.f_locals["timeout"] is None for x in frames) else []


def _let_go_of_descriptors(requests: int) -> list[int]:
    """Ends every connection for this process alone, and returns the open files.

    Runs that shared a connection would read each other's replies. A pool sees one that has been
    closed, and makes another.
    """
    files, descriptors = [], [int(name) for name in os.listdir("/proc/self/fd")]  # noqa: PTH208
    closed, other_end = socket.socketpair()
    other_end.close()
    with closed:
        for descriptor in set(descriptors) - {requests, closed.fileno()}:
            with suppress(OSError):
                mode = os.fstat(descriptor).st_mode
                if descriptor > 2 and stat.S_ISREG(mode):
                    files.append(descriptor)
                elif descriptor <= 2 or not (stat.S_ISCHR(mode) or stat.S_ISDIR(mode)):
                    os.dup2(closed.fileno(), descriptor, inheritable=descriptor <= 2)
    return files


def _reopen(descriptor: int) -> None:
    """Gives a file that is only read a position of its own, which other runs do not move."""
    with suppress(OSError):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
            os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, descriptor, inheritable=False)
            os.close(own)
