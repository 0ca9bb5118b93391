"""The one way to run batches: check them, hold them, run them, and deliver their results."""

import asyncio
from collections.abc import Sequence

from workbench.common.doubts import Doubt
from workbench.common.errors import LateError
from workbench.common.next_steps import NextStep
from workbench.common.text import os_cause
from workbench.investigation.running.job import TICK_S, Job, holding, run_in_turn
from workbench.investigation.running.pending import Pending
from workbench.procedures.result import BatchResult
from workbench.store.database import StoreError


class Watcher:
    """Hears what happens while batches are carried out. Override what you want to hear."""

    def doubt(self, doubt: Doubt) -> None:
        """Something may make a result mislead. It is said before the runs, if it is known then."""

    def checked(self) -> None:
        """Every check has passed. An error raised here still leaves nothing spent or stored."""

    def started(self, jobs: Sequence[Job]) -> None:
        """The batches exist and can be stopped. Their event loop is running."""

    def progress(self, jobs: Sequence[Job]) -> None:
        """Called ten times a second, and once more when all have ended."""

    def delivered(self, message: str) -> None:
        """Something was written or added once a batch had ended."""


def carry_out(
    pending: Sequence[Pending], watcher: Watcher | None = None, *, queue: bool = False
) -> list[BatchResult]:
    """Runs the batches that an order has prepared, and returns their results in the same order.

    It prints nothing, and works in any thread that has no running event loop. With `queue`, it
    waits for the earlier batches of other processes. An InputError means that nothing was spent,
    unless it is a LateError. A KeyboardInterrupt passes once the batches have stopped cleanly.
    """
    watcher = watcher or Watcher()
    _check(pending, watcher)
    with holding(pending) as jobs:
        asyncio.run(_run(jobs, watcher, queue))
        for job in jobs:
            for doubt in job.now.result.doubts:
                if doubt not in job.pending.doubts:
                    watcher.doubt(doubt)
        for job in jobs:
            for message in job.deliver():
                watcher.delivered(message)
        return [job.result for job in jobs]


def _check(pending: Sequence[Pending], watcher: Watcher) -> None:
    said: list[Doubt] = []
    for each in pending:
        asyncio.run(each.check())
        for doubt in each.doubts:
            # The rivals of a race have most of their doubts in common.
            if not (each.procedure.race and doubt in said):
                watcher.doubt(doubt)
        said += each.doubts
    watcher.checked()


async def _run(jobs: Sequence[Job], watcher: Watcher, queue: bool) -> None:
    try:
        watcher.started(jobs)
        work = asyncio.create_task(run_in_turn(jobs, queue=queue))
        while not work.done():
            await asyncio.wait([work], timeout=TICK_S)
            watcher.progress(jobs)
        work.result()
    except asyncio.CancelledError:  # This is how asyncio passes on a Ctrl-C.
        for job in jobs:
            job.stop()
        await work
        raise
    except StoreError as error:
        raise LateError(error.advice.text, error.advice.next_step) from None
    except OSError as error:
        raise LateError(
            f"{os_cause(error)}.", NextStep("resume", "Mend that, then {do}.")
        ) from None
