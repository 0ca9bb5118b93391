"""What `rows` does: prints a stored batch again, with where its datasets fail."""

from contextlib import closing

from workbench.cli.results import print_results
from workbench.common.errors import InputError
from workbench.common.places import current_root
from workbench.procedures.presenting.breakdown.tables import Asked, read_breakdowns
from workbench.procedures.table import read_result
from workbench.store import batches, input_rows
from workbench.store.batches import Batch
from workbench.store.database import Store

_ROWS = "a `dataset` or a `cases_file`"


def show_rows(name: str | None, by: list[str], everything: bool, as_json: bool) -> None:
    with closing(Store(current_root(), create=False)) as store:
        batch, asked = _chosen(store, name), Asked(by, everything)
        asked.check(column for row in input_rows.of_batch(store, batch.id) for column in row.cells)
        result = read_result(store, batch.id)
        print_results([(result, read_breakdowns(store, result, asked))], as_json)


def _chosen(store: Store, name: str | None) -> Batch:
    """The named batch, or else the latest that has rows."""
    if name:
        batch = batches.named(store, name)
    elif latest := next(filter(_has_rows, batches.select(store)[::-1]), None):
        batch = latest
    else:
        raise InputError(f"No batch here has run {_ROWS}. Start one with `workbench measure`.")
    if not _has_rows(batch):
        raise InputError(f"{batch.name} did not run {_ROWS}. Run `workbench` to read its runs.")
    if batch.alive:
        raise InputError(f"{batch.name} is still running. Run `workbench` to watch it.")
    return batch


def _has_rows(batch: Batch) -> bool:
    return any(case.rows or case.group for case in batch.design.cases)
