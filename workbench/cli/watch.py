"""Follows this process's batches on stderr, and turns Ctrl-C into a clean stop."""

import asyncio
import signal
import sys
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from shutil import get_terminal_size
from typing import Any

from workbench.common.errors import LateError
from workbench.common.money import Spend
from workbench.common.text import count, one_line, os_cause, printable
from workbench.investigation.actions import request_stop
from workbench.investigation.running.job import Job
from workbench.store import printed
from workbench.store.database import StoreError

_TICK_S = 0.1
# A log file gets a line of progress this often; a terminal has one line that is rewritten.
_LOGGED_S = 5.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def watched(jobs: Sequence[Job], work: Coroutine[Any, Any, None], quiet: bool) -> None:
    """Awaits the work of these jobs, showing their progress."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        for job in jobs:
            if job.now.alive:  # Another process may have resumed one that ended here.
                request_stop(job.store, job.batch, "now")
        # A second Ctrl-C ends the process at once, which loses no stored run.
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in _SIGNALS:
        # Under nohup, a hangup is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, stop)
    task, view = asyncio.create_task(work), _View([] if quiet else jobs)
    try:
        while not task.done():
            await asyncio.wait([task], timeout=_TICK_S)
            view.draw(last=task.done())
        task.result()
    except StoreError as error:
        raise LateError(error) from None
    except OSError as error:
        raise LateError(f"{os_cause(error)}. Mend that, then run `workbench resume`.") from None


class _View:
    """Prints what the jobs' runners and graders print, and a line of progress."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = self._unended = jobs
        self._read = {job.batch.id: printed.last_id(job.store, job.batch.id) for job in jobs}
        self._terminal = sys.stderr.isatty()
        self._status = ""
        self._logged = time.monotonic() - _LOGGED_S + 1  # The first line is due in a second.

    def _race_status(self) -> str:
        rivals = [job.now for job in self._jobs]
        spend = sum((batch.spend for batch in rivals), Spend())
        each = (f"{batch.hypothesis} {batch.status or 'open'}" for batch in rivals)
        return f"Race: {count(spend.runs, 'run')}, {spend}; {', '.join(each)}"

    def draw(self, *, last: bool) -> None:
        lines, status = [], ""
        shown = [job for job in self._unended if job.has_begun]
        self._unended = [job for job in self._unended if not job.has_ended]
        for job in shown:
            for piece in printed.since(job.store, job.batch.id, self._read[job.batch.id], -1):
                self._read[job.batch.id] = piece.id
                lines += [f"{piece.label}: {line}\n" for line in printable(piece.text).splitlines()]
            batch = job.now
            if batch.alive and not (status or last):
                doing = batch.progress or f"{count(batch.spend.runs, 'run')}, {batch.spend}"
                stopping = " (stopping)" if batch.stop_requested else ""
                status = f"{batch.name} {batch.hypothesis or batch.file}: {doing}{stopping}"
                if batch.race and not batch.progress:
                    status = self._race_status() + stopping
        if self._terminal and (lines or status != self._status):
            lines = ["\r\x1b[K", *lines, one_line(status, get_terminal_size().columns - 1)]
            self._status = status
        elif status not in ("", self._status) and time.monotonic() - self._logged > _LOGGED_S:
            lines.append(one_line(status) + "\n")
            self._status, self._logged = status, time.monotonic()
        with suppress(OSError):  # A closed terminal must not end a paid batch.
            print(*lines, sep="", end="", file=sys.stderr, flush=True)
