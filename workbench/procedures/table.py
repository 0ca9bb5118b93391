"""Finds the procedure of a stored batch. This is the one place that looks at its command."""

from pkgutil import resolve_name

from workbench.procedures.base import Procedure
from workbench.procedures.result import BatchResult
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store

# By name, because blame and the gate bring slow imports that no other batch should wait for.
_PROCEDURES = {
    "measure": "workbench.procedures.measure:Measure",
    "compare": "workbench.procedures.compare:Compare",
    "test": "workbench.procedures.hypothesis_test:HypothesisTest",
    "race": "workbench.procedures.race.procedure:Rival",
    "calibrate": "workbench.procedures.calibrate:Calibrate",
    "blame": "workbench.procedures.blame.procedure:Blame",
    "gate": "workbench.procedures.gate.procedure:Gate",
}


def procedure_of(batch: Batch) -> Procedure:
    kind: type[Procedure] = resolve_name(_PROCEDURES[batch.command])
    return batch.read("parameters", kind)


def read_result(store: Store, number: int) -> BatchResult:
    batch = batches.get(store, number)
    return procedure_of(batch).result(batch, BatchRuns.read(store, number))
