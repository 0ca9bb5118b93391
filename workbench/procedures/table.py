"""Finds the procedure of a stored batch. This is the one place that looks at its command."""

from collections.abc import Collection, Sequence
from pkgutil import resolve_name

from workbench.common.errors import InputError, suggest
from workbench.procedures.base import Procedure
from workbench.procedures.presenting.breakdown import USUAL_ROWS, RowsAsked
from workbench.procedures.presenting.presenter import Presenter, Scoreboard
from workbench.procedures.result import BatchResult
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store

# By name, because blame and the gate bring slow imports that no other batch should wait for.
PROCEDURES = {
    "measure": "workbench.procedures.measure:Measure",
    "grid": "workbench.procedures.grid.procedure:Grid",
    "compare": "workbench.procedures.compare:Compare",
    "test": "workbench.procedures.hypothesis_test:HypothesisTest",
    "race": "workbench.procedures.race.procedure:Rival",
    "calibrate": "workbench.procedures.calibrate:Calibrate",
    "blame": "workbench.procedures.blame.procedure:Blame",
    "improve": "workbench.procedures.improve.procedure:Improve",
    "gate": "workbench.procedures.gate.procedure:Gate",
}


def procedure_named(command: str) -> type[Procedure]:
    kind: type[Procedure] = resolve_name(PROCEDURES[command])
    return kind


def procedure_of(batch: Batch) -> Procedure:
    return batch.read("parameters", procedure_named(batch.command))


def runs_as_written(command: str) -> bool:
    """`Procedure.runs_as_written` for a command.

    A later release's notebook may name one that this one lacks.
    """
    return command in PROCEDURES and procedure_named(command).runs_as_written


def is_measurement(batch: Batch) -> bool:
    """Whether it runs a file's cases for their figures, or to check a `min_pass`."""
    return runs_as_written(batch.command) and batch.design.measures


def read_result(store: Store, number: int, arm: str | None = None) -> BatchResult:
    """A stored batch's result or, given an `arm`, that of one cell of a grid."""
    batch = batches.get(store, number)
    batch = cell_of(batch, arm) if arm else batch
    return procedure_of(batch).result(batch, BatchRuns.read(store, number))


def cell_of(batch: Batch, arm: str) -> Batch:
    """Raises InputError unless the batch has this cell, or this candidate of a search."""
    if not (cells := arms_apart(batch)):
        raise InputError(f"{batch.name} ran no [grid], so it has no cells. Leave out `--arm`.")
    if arm not in cells:
        raise InputError(f"{batch.name} has no cell `{arm}`. {suggest(arm, cells, 'cells')}")
    return procedure_of(batch).arm_alone(batch, arm)


def arms_apart(batch: Batch) -> Collection[str]:
    return procedure_of(batch).arms_apart(batch)


def presenter_of(result: BatchResult, store: Store, asked: RowsAsked = USUAL_ROWS) -> Presenter:
    return procedure_named(result.batch.command).presenter(result, store, asked)


def scoreboard_of(results: Sequence[BatchResult]) -> Scoreboard:
    """The results of batches that share their runs, side by side."""
    return procedure_named(results[0].batch.command).presenter.scoreboard(results)
