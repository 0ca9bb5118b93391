"""Runs a command of Workbench, and measures what it took."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

from workbench.common.errors import Exit

_STORE, _OUTPUT = ".workbench/store.sqlite", "output.log"
_RUNS_BEFORE_CTRL_C = 64

Meter = Callable[[Path, str], float]


@contextmanager
def processor_meter() -> Iterator[Meter]:
    """Yields a function that runs a command in a folder, and returns its processor seconds.

    The commands share one process, and only the first pays for imports. Those would otherwise be
    most of the cost of a small batch, and make any large one look cheap beside it.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield lambda folder, command: process.submit(_run_here, folder, command).result()


def _run_here(folder: Path, command: str) -> float:
    from workbench.cli import main

    sys.argv, before = ["workbench", *command.split()], _processor_seconds()
    with (folder / _OUTPUT).open("w") as log, redirect_stdout(log), redirect_stderr(log):  # noqa: SIM117
        with chdir(folder):
            try:
                main()
            except SystemExit as ending:
                if ending.code == Exit.BAD_INPUT:
                    log.flush()
                    raise _failure(folder) from None
    seconds = _processor_seconds() - before
    if _ask(
        folder, "SELECT count(*) = 0 OR min(stop IN ('finished', 'decided')) = 0 FROM batch", 1
    ):
        raise _failure(folder)
    return seconds


def _processor_seconds() -> float:
    """Of this process, and of all the children that it has waited for."""
    return sum(x.ru_utime + x.ru_stime for x in map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN)))


def megabytes_to_refuse(folder: Path, command: str, refusal: str) -> float:
    """The peak memory of a command that must be refused in these words."""
    with _started(folder, command) as process:
        usage = os.wait4(process.pid, 0)[2]
    if refusal not in (folder / _OUTPUT).read_text():
        raise _failure(folder)
    return _megabytes(usage.ru_maxrss)


def seconds_and_megabytes(folder: Path, command: str) -> tuple[float, float]:
    """The processor time and the peak memory of a command, in a process of its own."""
    with _started(folder, command) as process:
        usage = os.wait4(process.pid, 0)[2]
    if not runs_in(folder):
        raise _failure(folder)
    return usage.ru_utime + usage.ru_stime, _megabytes(usage.ru_maxrss)


def _megabytes(peak: int) -> float:
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def seconds_to_interrupt(folder: Path, command: str) -> float:
    """The wall time from a Ctrl-C, once runs are under way, to the command's end."""
    with _started(folder, command) as process:
        while process.poll() is None and runs_in(folder) < _RUNS_BEFORE_CTRL_C:
            time.sleep(0.02)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
        if process.wait() != Exit.INTERRUPTED:
            raise _failure(folder)
        return time.perf_counter() - began


def runs_in(folder: Path) -> int:
    return _ask(folder, "SELECT count(*) FROM run", 0)


def megabytes_stored(folder: Path) -> float:
    return sum(file.stat().st_size for file in (folder / _STORE).parent.rglob("*")) / 1e6


def _started(folder: Path, command: str) -> subprocess.Popen[bytes]:
    with (folder / _OUTPUT).open("w") as log:
        argv = [sys.executable, "-m", "workbench", *command.split()]
        return subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log)


def _ask(folder: Path, query: str, without_a_store: int) -> int:
    address = f"{(folder / _STORE).as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as store:
        return int(store.execute(query).fetchone()[0])
    return without_a_store


def _failure(folder: Path) -> SystemExit:
    return SystemExit(f"The command went wrong:\n{(folder / _OUTPUT).read_text()[-2000:]}")
