"""The one way to run batches: check them, hold them, run them, and deliver their results."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, LateError
from workbench.common.next_steps import NextStep
from workbench.common.text import os_cause
from workbench.engine.capacity import give_every_run_a_thread, runs_at_once
from workbench.engine.scheduler import Scheduler
from workbench.evidence.design import Stop
from workbench.investigation.history.recording import note_versions
from workbench.investigation.running.exports import ExportWriter
from workbench.investigation.running.pending import Pending
from workbench.investigation.running.recording import record_finding, record_missing_costs
from workbench.investigation.running.resuming import Resumed
from workbench.procedures.result import BatchResult
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store, StoreError

TICK_S = 0.1


class Job:
    """A batch that this process holds."""

    def __init__(self, store: Store, pending: Pending, held: ExitStack, records: bool) -> None:
        """Takes hold of the batch until it ends, or else until `held` closes."""
        self._doubts = pending.doubts  # Some rest on the ledger, as it is before this batch spends.
        self._hold = held.enter_context(ExitStack())
        batch = self._hold.enter_context(pending.hold(store))
        self.store, self.batch, self.pending = store, batch, pending
        self.has_begun, self._records = False, records
        self._as_ended: Batch | None = None
        self._exports = ExportWriter(pending.exports, store, pending.setup)
        self._strategy = pending.procedure.strategy(store, batch.id, pending.setup)

    @property
    def has_ended(self) -> bool:
        return self._as_ended is not None

    @property
    def now(self) -> Batch:
        """The batch as the store has it, or as it ended here if another process has resumed it."""
        batch = batches.get(self.store, self.batch.id)
        return self._as_ended if self._as_ended and self._as_ended.ended != batch.ended else batch

    @property
    def result(self) -> BatchResult:
        return self.pending.procedure.result(self.now, self._strategy.runs)

    def stop(self) -> None:
        """Asks the batch to stop now, as Ctrl-C does. `resume` continues it."""
        if self.now.alive:  # Another process may have resumed one that ended here.
            batches.update(self.store, self.batch.id, stop_requested="now")

    async def run(self, my_turn: Callable[[], bool], seats: asyncio.Semaphore | None) -> None:
        self.has_begun = True
        stop = await self._run_stages(my_turn, seats)
        pending, strategy = self.pending, self._strategy
        ended = self.now.ended_by(stop)
        columns: dict[str, object] = {"seconds": self.now.seconds} if pending.starts_runs else {}
        # The finding goes first: a kill between the two leaves a batch that `resume` completes.
        try:
            if self._records or ended.own_budget:  # The latter has nothing to record.
                record_finding(self.store, pending.procedure.result(ended, strategy.runs))
                columns["recorded"] = True
        except InputError as error:
            step = NextStep("resume", "Then {doing} records it.", ended.name)
            text = f"The finding is not yet in the notebook. {error}"
            ended.result.doubts.append(Doubt("not_recorded", text, next_step=step))
            columns["result"] = ended.result
        with self.store.writing():
            batches.update(self.store, ended.id, stop=stop, ended=time.time(), **columns)
            self._as_ended = self.now
        # Views now offer to resume it, so it must be free, though this process may go on a while.
        self._hold.close()

    async def _run_stages(
        self, my_turn: Callable[[], bool], seats: asyncio.Semaphore | None
    ) -> Stop:
        store, new_runs = self.store, self.pending.starts_runs
        procedure, setup, doubts = self.pending.procedure, self.pending.setup, self._doubts
        while True:
            scheduler = Scheduler(
                store, self.batch, setup, self._strategy, doubts, new_runs=new_runs
            )
            if seats:
                scheduler.share_seats(seats)
            stop = await scheduler.run(my_turn)
            batch = self.now.ended_by(stop)
            if not (batch.ran_to_its_end and (stage := procedure.next_stage(store, batch, setup))):
                return stop
            batches.update(store, batch.id, seconds=self.now.seconds, started=None)
            procedure, setup = stage
            note_versions(store, self.now, procedure, setup)
            setup.require_known_costs(setup.resources.all_runners)
            await setup.resources.check_access(setup.resources.all_runners)
            doubts, self._strategy = (
                procedure.doubts(setup),
                procedure.strategy(store, batch.id, setup),
            )

    def deliver(self) -> list[str]:
        """Writes the files that were asked for, and returns what to tell the user."""
        if self.store.moved:
            return []  # Writing would make the old folder anew. `resume` writes them.
        said = self._exports.write(self.result)
        return said + self.pending.procedure.follow_up(self.store, self.now, self.pending.setup)


@contextmanager
def holding(pending: Sequence[Pending], records: bool = True) -> Iterator[list[Job]]:
    """Makes every batch exist from the start, so that each can be stopped and resumed."""
    with ExitStack() as held:
        stores: dict[Path, Store] = {}
        for root in dict.fromkeys(each.setup.scenario.root for each in pending):
            stores[root] = held.enter_context(closing(Store(root)))
            here = [x for x in pending if x.setup.scenario.root == root and x.setup.budget.shared]
            if here and records:
                resumed = {each.batch.uid for each in here if isinstance(each, Resumed)}
                record_missing_costs(stores[root], (x.setup.scenario for x in here), resumed)
        yield [Job(stores[each.setup.scenario.root], each, held, records) for each in pending]


async def run_in_turn(jobs: Sequence[Job], *, queue: bool = False) -> None:
    """Runs one batch after another, but the batches of a race all at once.

    With `queue`, each also waits for the earlier batches of other processes.
    """
    give_every_run_a_thread()
    seats, stores = _seats_by_race(jobs), {job.store for job in jobs}
    # A batch gets a task only at its turn, or to obey a stop: hundreds would each poll the store.
    tasks: set[asyncio.Task[None]] = set()
    for job in (job for job in jobs if not _goes_with(job.batch, jobs[0].batch)):
        with job.store.writing(durable=False):
            batches.update(job.store, job.batch.id, progress="Queued")

    def is_next(job: Job) -> bool:
        return _goes_with(job.batch, next(each for each in jobs if not each.has_ended).batch)

    def my_turn(job: Job) -> bool:
        ahead = (
            (each for each in batches.running(job.store) if each.id < job.batch.id) if queue else ()
        )
        return is_next(job) and all(_goes_with(job.batch, each) for each in ahead)

    while unended := [job for job in jobs if not job.has_ended]:
        stopping = {store: batches.asked_to_stop(store) for store in stores}
        for job in unended:
            due = _goes_with(job.batch, unended[0].batch) or job.batch.id in stopping[job.store]
            if due and not job.has_begun:
                tasks.add(
                    asyncio.create_task(job.run(partial(my_turn, job), seats.get(job.batch.race)))
                )
        done, tasks = await asyncio.wait(tasks, timeout=TICK_S, return_when="FIRST_COMPLETED")
        for task in done:
            task.result()


def _goes_with(batch: Batch, other: Batch) -> bool:
    """Whether two batches have their turn together."""
    return batch.uid == other.uid or bool(batch.race and batch.race == other.race)


def _seats_by_race(jobs: Sequence[Job]) -> dict[str | None, asyncio.Semaphore]:
    """For each race, as many seats as its most cautious rival has calls in flight."""
    limits: dict[str | None, list[int]] = defaultdict(list)
    for job in (job for job in jobs if job.batch.race):
        limits[job.batch.race].append(runs_at_once(job.pending.setup))
    return {race: asyncio.Semaphore(min(each)) for race, each in limits.items()}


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
    pending: Sequence[Pending],
    watcher: Watcher | None = None,
    *,
    queue: bool = False,
    records: bool = True,
) -> list[BatchResult]:
    """Runs the batches that an order has prepared, and returns their results in the same order.

    It prints nothing, and works in any thread that has no running event loop. With `queue`, it
    waits for the earlier batches of other processes. An InputError means that nothing was spent,
    unless it is a LateError. A KeyboardInterrupt passes once the batches have stopped cleanly.
    Without `records`, it leaves the notebook for the next command to bring up to date.
    """
    watcher = watcher or Watcher()
    _check(pending, watcher)
    with holding(pending, records) as jobs:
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
