"""What `resume` and `regrade` share: taking up a stored batch under today's graders."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench.common.errors import InputError
from workbench.engine.specification import Specification
from workbench.notebook import file as notebook
from workbench.store import batches, ledger, locks
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


def ended_batch(store: Store, name: str) -> Batch:
    batch = batches.named(store, name)
    if batch.alive:
        raise InputError(f"{batch.name} is still running. Run `workbench` to watch it.")
    return batch


@contextmanager
def reopened(
    store: Store, batch: Batch, specification: Specification, **columns: object
) -> Iterator[Batch]:
    """Holds the batch again. `columns` are what else changes about it."""
    notebook.read(store.root)  # One that could not take the finding is refused first.
    fingerprint = specification.fingerprint
    if specification.as_written and batch.fingerprint.startswith(fingerprint.runs):
        columns |= {"fingerprint": str(fingerprint), "files": fingerprint.files}
    with locks.holding(store.folder, batch.uid):
        exploratory = batch.exploratory or _graders_changed_late(store, batch, specification)
        with store.writing():
            ledger.write_off(store, batch.id)
            batches.update(
                store,
                batch.id,
                **dict.fromkeys(("stop", "stop_requested", "ended")),
                recorded=False,
                exploratory=exploratory,
                design=specification.design,
                options=specification.options,
                **columns,
            )
        yield batches.get(store, batch.id)


def _graders_changed_late(store: Store, batch: Batch, specification: Specification) -> bool:
    """Whether the grading changed after someone could see how the replies did under the old."""
    before = {case.name: (case.kind, case.graders) for case in batch.design.cases}
    now = {case.name: (case.kind, case.graders) for case in specification.design.cases}
    if before.keys() != now.keys():
        return True
    return any(
        before[name] != now[name] and graded.observation.outcome in ("pass", "fail")
        for run in BatchRuns.read(store, batch.id).runs.values()
        for name, graded in run.grades.items()
        if name in now
    )
