"""What the scheduler asks of whatever chooses the runs."""

from collections.abc import Callable
from typing import Protocol

from workbench.engine.resources import Slot
from workbench.engine.worker import Worker
from workbench.evidence.design import ArmName, Stop
from workbench.scenario.model import Case
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import StoredResult

# Slow work in a thread waits this long, so that it does not hold up the first requests.
SENDING_S = 0.4


class Strategy(Protocol):
    """Chooses a batch's runs. Its state comes from the store, which is all that `resume` needs."""

    runs: BatchRuns

    @property
    def starts_unprepared(self) -> bool:
        """Whether `next` may be asked before `prepare`, so that those runs go on during it."""
        return False

    async def prepare(self, worker: Worker) -> None:
        """Does any slow work before the first run is weighed."""

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        """Stored runs that need grading before anything new is paid for."""

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        """The run to start now. It is offered again until `started` is called."""

    @property
    def waits(self) -> bool:
        """Whether it has no run to start now, but may have once another batch has got further."""
        return False

    def started(self, slot: Slot) -> None: ...

    def goes_on_without(self, arm: ArmName) -> bool:
        """Is told that an arm is broken. If the rest are still worth running, it drops that one."""
        return False

    def update(self) -> None:
        """Takes in the runs that have ended since the last call."""

    @property
    def ending(self) -> tuple[Stop, str] | None:
        """Once no more runs are needed: the stop, and why in a sentence."""

    def result(self, *, final: bool) -> StoredResult: ...

    def details(self, *, final: bool) -> object:
        """A record of what only this strategy finds, which its procedure reads back."""
        return {}
