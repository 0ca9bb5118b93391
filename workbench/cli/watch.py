"""Runs batches from the command line: shows them on stderr, and makes Ctrl-C a clean stop."""

import asyncio
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import get_terminal_size

from workbench.cli.output import reader_may_leave, say, warn
from workbench.common.doubts import Doubt
from workbench.common.money import Spend
from workbench.common.places import find_root
from workbench.common.text import count, one_line, printable, shown
from workbench.engine.budget import NO_CAP
from workbench.investigation.running.carry_out import Job, Watcher, carry_out
from workbench.investigation.running.pending import Pending, lacks_a_cap
from workbench.procedures.result import BatchResult
from workbench.store import printed

# A log file gets a line of progress this often; a terminal has one line that is rewritten.
_LOGGED_S = 5.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WHILE_LOCKED = (
    "Stopping once the store is free: another program has locked it. Press Ctrl-C again to end "
    "now, which loses the replies that are not yet stored."
)


def run_watched(
    pending: Sequence[Pending],
    quiet: bool,
    *,
    queue: bool = False,
    warns: bool = True,
    once_checked: Callable[[], None] | None = None,
) -> list[BatchResult]:
    """Carries out the batches. `once_checked` is called after the last refusal, before any run.

    Turn `warns` off if the result will list the warnings itself.
    """
    results = carry_out(pending, _Terminal(pending, quiet, warns, once_checked), queue=queue)
    for each, result in zip(pending, results, strict=True):
        root = each.setup.scenario.root
        if not quiet and result.batch.unfinished and find_root(Path.cwd()) != root:
            say(f"To resume {result.batch.name}, change to {shown(root)} first.")
    return results


@dataclass
class _Terminal(Watcher):
    """Prints warnings, what the jobs' runners and graders print, and a line of progress."""

    pending: Sequence[Pending]
    quiet: bool
    warns: bool
    once_checked: Callable[[], None] | None

    def doubt(self, doubt: Doubt) -> None:
        warn(str(doubt), self.quiet or not self.warns)

    def checked(self) -> None:
        if self.once_checked:
            self.once_checked()
        if not self.quiet and lacks_a_cap(self.pending):
            say(NO_CAP)

    def started(self, jobs: Sequence[Job]) -> None:
        _stop_on_signals(jobs)
        self._unended = [] if self.quiet else jobs
        self._read = {x.batch.id: printed.last_id(x.store, x.batch.id) for x in self._unended}
        self._status = ""
        self._logged = time.monotonic() - _LOGGED_S + 1  # The first line is due in a second.

    def progress(self, jobs: Sequence[Job]) -> None:
        last = all(job.has_ended for job in jobs)
        lines, status = [], ""
        is_due = sys.stderr.isatty() or time.monotonic() - self._logged > _LOGGED_S
        begun = [job for job in self._unended if job.has_begun]
        self._unended = [job for job in self._unended if not job.has_ended]
        for job in begun:
            for piece in printed.since(job.store, job.batch.id, self._read[job.batch.id], -1):
                self._read[job.batch.id] = piece.id
                lines += [f"{piece.label}: {line}\n" for line in printable(piece.text).splitlines()]
            if is_due and not (status or last) and (batch := job.now).alive:
                doing = batch.progress or f"{count(batch.spend.runs, 'run')}, {batch.spend}"
                stopping = " (stopping)" if batch.stop_requested else ""
                status = f"{batch.name} {batch.hypothesis or batch.file}: {doing}{stopping}"
                if batch.race and not batch.progress:
                    status = _race_status(jobs) + stopping
        if sys.stderr.isatty() and (lines or status != self._status):
            lines = ["\r\x1b[K", *lines, one_line(status, get_terminal_size().columns - 1)]
            self._status = status
        elif status not in ("", self._status):
            lines.append(one_line(status) + "\n")
            self._status, self._logged = status, time.monotonic()
        # A closed terminal must not end a paid batch.
        with suppress(OSError), reader_may_leave(sys.stderr):
            print(*lines, sep="", end="", file=sys.stderr, flush=True)

    def delivered(self, message: str) -> None:
        say(message)


def _stop_on_signals(jobs: Sequence[Job]) -> None:
    loop = asyncio.get_running_loop()

    def stop() -> None:
        for job in jobs:
            job.stop()
        # A second Ctrl-C ends the process at once, which loses no stored run.
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def note_ctrl_c(*_: object) -> None:
        for job in jobs:
            job.store.while_locked = offer_to_end

    def offer_to_end() -> None:
        for job in jobs:
            job.store.while_locked = lambda: None
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        say(_WHILE_LOCKED)

    def suspend() -> None:
        loop.remove_signal_handler(signal.SIGTSTP)
        signal.raise_signal(signal.SIGTSTP)
        loop.add_signal_handler(signal.SIGTSTP, suspend)

    # The loop runs this between transactions, so Ctrl-Z never leaves the store locked.
    loop.add_signal_handler(signal.SIGTSTP, suspend)
    for number in _SIGNALS:
        # Under nohup, a hangup is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, stop)
    # A locked store holds up the loop. The signal still reaches it, to be obeyed afterwards.
    signal.signal(signal.SIGINT, note_ctrl_c)


def _race_status(jobs: Sequence[Job]) -> str:
    rivals = [job.now for job in jobs]
    spend = sum((batch.spend for batch in rivals), Spend())
    each = (f"{batch.hypothesis} {batch.status or 'open'}" for batch in rivals)
    return f"Race: {count(spend.runs, 'run')}, {spend}; {', '.join(each)}"
