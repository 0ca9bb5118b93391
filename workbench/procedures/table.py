"""Finds the procedure of a stored batch. This is the one place that looks at its command."""

from collections.abc import Sequence
from pkgutil import resolve_name

from workbench.evidence.design import ArmName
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
    "compare": "workbench.procedures.compare:Compare",
    "test": "workbench.procedures.hypothesis_test:HypothesisTest",
    "race": "workbench.procedures.race.procedure:Rival",
    "calibrate": "workbench.procedures.calibrate:Calibrate",
    "blame": "workbench.procedures.blame.procedure:Blame",
    "gate": "workbench.procedures.gate.procedure:Gate",
}


def gives_sizes(command: str) -> bool:
    """Whether a finding of this command has a change's size. A notebook may name any command."""
    return command in PROCEDURES and procedure_named(command).gives_sizes


def procedure_named(command: str) -> type[Procedure]:
    kind: type[Procedure] = resolve_name(PROCEDURES[command])
    return kind


def procedure_of(batch: Batch) -> Procedure:
    return batch.read("parameters", procedure_named(batch.command))


def measured_arm(batch: Batch) -> ArmName | None:
    """The only arm that a batch ran, unless that was the baseline."""
    return procedure_named(batch.command).measured_arm(batch)


def true_arm(batch: Batch, stored: ArmName) -> ArmName:
    """The scenario's name for an arm. A batch of one arm stores it as the baseline."""
    return measured_arm(batch) or stored


def read_result(store: Store, number: int) -> BatchResult:
    batch = batches.get(store, number)
    return procedure_of(batch).result(batch, BatchRuns.read(store, number))


def presenter_of(result: BatchResult, store: Store, asked: RowsAsked = USUAL_ROWS) -> Presenter:
    return procedure_named(result.batch.command).presenter(result, store, asked)


def scoreboard_of(results: Sequence[BatchResult]) -> Scoreboard:
    """The results of batches that share their runs, side by side."""
    return procedure_named(results[0].batch.command).presenter.scoreboard(results)
