"""Pythons that have imported a function, and wait to be forked for its runs.

A client that is made at import keeps the key that it found then. The gateway knows a run by its
key, so each of these Pythons has a key of its own, and takes one run at a time.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from workbench.runners.base import Call
from workbench.runners.command import PER_RUN
from workbench.runners.environment import new_token
from workbench.sandbox.forking import ForkingPython, request_for
from workbench.sandbox.process import run_process


class Seats:
    def __init__(self, files: Sequence[Path], may_fork: bool) -> None:
        self.files, self.may_fork = files, may_fork and sys.platform == "linux"
        self._free: list[Seat] = []
        self._taken: dict[int, Seat] = {}  # By the id of a call.

    @contextmanager
    def taken(self, call: Call) -> Iterator[None]:
        self._taken[id(call)] = self._free.pop() if self._free else Seat(self)
        try:
            yield
        finally:
            self._free.append(self._taken.pop(id(call)))

    def of(self, call: Call) -> "Seat":
        return self._taken[id(call)]

    def close(self) -> None:
        while self._free:
            self._free.pop().close()


class Seat:
    def __init__(self, seats: Seats) -> None:
        self._seats, self.token = seats, new_token()
        self._python: ForkingPython | None = None
        self._started_with: object = None

    async def run(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, stdin: Path, **options: Any
    ) -> int:
        """As `run_process`, for the caller. A fresh Python takes the run if forking is not safe."""
        if self._seats.may_fork:
            own = {name: env[name] for name in PER_RUN}
            python = self._ready(argv, {name: x for name, x in env.items() if name not in own})
            request = request_for(argv[2:], cwd, stdin, own)
            try:
                code = await python.run(request, options["stdout"], options["stderr"])
            except BaseException:
                self.close()  # It may be stuck in the import.
                self.token = new_token()  # A call still on its way is not the next run's.
                raise
            if code is not None:
                return code
            self._seats.may_fork = False
        return await run_process(argv, env=env, cwd=cwd, stdin=stdin, **options)

    def close_if_edited(self, read: Mapping[Path, int]) -> None:
        """Its Python may hold what a file said at import, so the next run gets a new one."""
        if any(_changed_at(file) != then for file, then in read.items()):
            self.close()

    def close(self) -> None:
        if self._python:
            self._python.close()
        self._python = None

    def _ready(self, argv: Sequence[str], env: Mapping[str, str]) -> ForkingPython:
        # If a file was edited and put back, what it imported may be the edit.
        wanted = argv[:4], env, list(map(_changed_at, self._seats.files))
        if not self._python or wanted != self._started_with:
            self.close()
            self._python, self._started_with = ForkingPython.start(argv[:2], argv[2:4], env), wanted
        return self._python


def _changed_at(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ctime_ns
    return None
