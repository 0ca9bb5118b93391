"""Opens a runner that belongs to no arm, for as long as a run is using it.

A search mixes the arms' settings, and may come to hundreds of runners. They cannot all stay open.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable

from workbench.common.errors import SetupError
from workbench.runners.base import RunError, Runner


class ExtraRunners:
    def __init__(self, always_open: Iterable[Runner]) -> None:
        self._always_open = set(always_open)
        self._open: set[Runner] = set()
        self._users: Counter[Runner] = Counter()
        self._changing = asyncio.Lock()

    async def take(self, runner: Runner) -> None:
        """Raises RunError. Call `give_back` afterwards even so."""
        if runner in self._always_open:
            return
        self._users[runner] += 1
        async with self._changing:
            if runner not in self._open:
                try:
                    runner.check()
                except SetupError as error:
                    raise RunError(str(error)) from None
                await runner.open(lambda _: None)
                self._open.add(runner)

    async def give_back(self, runner: Runner) -> None:
        if runner in self._always_open:
            return
        self._users[runner] -= 1
        async with self._changing:
            if runner in self._open and not self._users[runner]:
                self._open.remove(runner)
                await runner.close()
