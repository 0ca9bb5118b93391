"""A batch's life: started or reopened, run, and recorded in the notebook."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.engine.record import record_finding
from workbench.engine.scheduler import Scheduler
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.notebook import file as notebook
from workbench.report.result import BatchResult, result_of
from workbench.store import batches, ledger, runs
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Job:
    """A batch that this process holds."""

    store: Store
    batch: Batch
    setup: Setup

    async def run(
        self,
        strategy: Strategy,
        *,
        new_runs: bool = True,
        my_turn: Callable[[], bool] = lambda: True,
    ) -> BatchResult:
        store, number = self.store, self.batch.id
        scheduler = Scheduler(store, self.batch, self.setup, strategy, new_runs=new_runs)
        stop, result = await scheduler.run(my_turn)
        batches.update(store, number, result=result)
        ended = result_of(batches.get(store, number).ended_by(stop), strategy.runs)
        # The finding goes first: a kill between the two leaves a batch that `resume` completes.
        recorded = True
        try:
            record_finding(store.root, ended)
        except InputError as error:
            recorded = False
            result.warnings.append(
                f"The finding is not yet in the notebook. {error} "
                f"Then `workbench resume {self.batch.name}` records it."
            )
        with store.writing():
            batches.update(
                store, number, stop=stop, ended=time.time(), result=result, recorded=recorded
            )
        return BatchResult(batches.get(store, number), ended.cases)


def check_ready(setup: Setup) -> None:
    """The last refusals before a batch exists."""
    setup.check_budget()
    setup.check_access([*setup.runners.values(), *setup.judges])


@contextmanager
def started(
    store: Store, setup: Setup, command: str, hypothesis: str | None = None
) -> Iterator[Job]:
    uid, scenario = batches.new_uid(), setup.scenario
    after = notebook.read(store.root).last_batch()
    with batches.holding(store, uid):
        batch = batches.create(
            store,
            uid,
            after=after,
            command=command,
            scenario=scenario.id,
            account=setup.account,
            file=name_within(scenario.root, scenario.file),
            hypothesis=hypothesis,
            options=asdict(setup.options),
            design=setup.design,
            fingerprint=str(setup.fingerprint),
            files=setup.fingerprint.files,
        )
        if setup.options.reuse_baseline:
            with store.writing():
                for slot in setup.slots.values():
                    if slot.arm == "baseline":
                        runs.reuse(store, batch.id, slot.input, slot.digest, setup.runs_for(slot))
        yield Job(store, batch, setup)


@contextmanager
def reopened(store: Store, batch: Batch, setup: Setup, **columns: object) -> Iterator[Job]:
    """`columns` are what changes about the batch, beside its design and options."""
    notebook.read(store.root)
    with batches.holding(store, batch.uid):
        with store.writing():
            ledger.write_off(store, batch.id)
            batches.update(
                store,
                batch.id,
                **dict.fromkeys(("stop", "stop_requested", "ended")),
                recorded=False,
                design=setup.design,
                options=asdict(setup.options),
                **columns,
            )
        yield Job(store, batch, setup)
