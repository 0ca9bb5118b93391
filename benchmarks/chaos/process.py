"""Runs `workbench` in a process of its own, forked from one that has done the slow imports."""

import os
import re
import resource
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.chaos.promises import require
from tests.support.forked import fork
from workbench.cli import main
from workbench.common.money import Cap
from workbench.engine import accounts, budget
from workbench.engine.file_watch import FileWatch
from workbench.investigation.running import carry_out
from workbench.store import ledger

# Each can be turned off, to show that the checks can fail: where it is, and what replaces it.
SAFEGUARDS: dict[str, tuple[object, str, object]] = {
    "watch": (FileWatch, "look", lambda self: 0),
    "cap": (budget, "investigation_cap", lambda book: Cap()),
    "restores": (ledger, "catch_up", lambda store, recorded: None),
    "renames": (accounts, "names_of", lambda today, traces, root: {today.account}),
    "kills": (carry_out, "record_missing_costs", lambda *given: None),
}
_HUNG_S = 120
# A program under test may well crash when its server drops a call.
_OWN_TRACEBACK = re.compile(r"(?<!runner: )Traceback")


class Command:
    def __init__(
        self,
        folder: Path,
        log: Path,
        arguments: list[str],
        descriptors: int | None = None,
        without: str | None = None,
    ) -> None:
        """Returns once the process is in `folder`, which may then be renamed."""
        self._log = log
        log.unlink(missing_ok=True)
        self._process = fork(_run, folder, log, arguments, descriptors, without)
        while self.alive and not log.exists():
            time.sleep(0.002)

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    @property
    def killed(self) -> bool:
        return self._process.exitcode == -signal.SIGKILL

    @property
    def stdout(self) -> str:
        return self._log.with_suffix(".out").read_text()

    def kill(self) -> None:
        self._process.kill()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        if self._process.pid and self.alive:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def interrupt(self) -> None:
        self._process.terminate()

    def wait(self) -> str:
        """Returns what it printed. It must end, and not by crashing."""
        self._process.join(_HUNG_S)
        hung = self.alive
        self.kill()
        printed = self._log.read_text() + self.stdout
        require(not hung, f"it hung: {printed}")
        crashed = self._process.exitcode == 1 or _OWN_TRACEBACK.search(printed)
        require(not crashed, f"a crash: {printed}")
        return printed


def _run(
    folder: Path, log: Path, arguments: list[str], descriptors: int | None, without: str | None
) -> None:
    os.chdir(folder)
    with log.with_suffix(".out").open("w") as out, log.open("w") as err:
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
    if descriptors:
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    if without:
        setattr(*SAFEGUARDS[without])
    sys.argv = ["workbench", *arguments, "--json"]
    main()
