"""Prints the results of batches, as text or as JSON."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.cli.failures import CommandFailure, FailureKind
from workbench.cli.output import WHOLE, print_json, print_parts, say
from workbench.cli.paging import Paging
from workbench.common.errors import Exit, InputError
from workbench.common.places import current_root
from workbench.evidence.design import RULES
from workbench.investigation.history.against import arm_named
from workbench.investigation.run_record import batch_named
from workbench.investigation.running.pending import Pending
from workbench.notebook import file as notebook
from workbench.procedures.presenting.breakdown import RowsAsked
from workbench.procedures.presenting.presenter import BatchByBatch, Printout
from workbench.procedures.result import BatchResult
from workbench.procedures.table import arms_apart, presenter_of, read_result
from workbench.store import batches, input_rows
from workbench.store.batches import Batch
from workbench.store.database import Store

_ROWS = "a `dataset` or a `cases_file`"
_FAILURES: dict[str | None, FailureKind] = {
    "budget": "cap",
    "errors": "runs",
    "interrupted": "interrupted",
}


def show(
    printout: Printout,
    as_json: bool,
    quiet: bool,
    ran: Sequence[tuple[Path, Batch]] = (),
    paging: Paging | None = None,
) -> Exit:
    """Prints a result. `ran` has the root and batch of each that this command has just run."""
    for failure in printout.publish():
        say(f"Warning: {failure}")
    if not as_json:
        print_parts(printout.parts(), paging or WHOLE)
        return printout.exit
    for stop in [] if quiet else printout.early_stops():
        say(stop)
    print_json(_with_errors(printout.json(), ran, printout.exit), paging)
    return printout.exit


def _with_errors(data: Any, ran: Sequence[tuple[Path, Batch]], exit_: Exit) -> Any:
    """Adds an `error` beside what was paid for, if a cap, errors or Ctrl-C left it unfinished."""
    if isinstance(data, list):
        return [
            _with_errors(x, [b for b in ran if b[1].name == x.get("batch")], exit_) for x in data
        ]
    unfinished = [(root, batch) for root, batch in ran if batch.stop in _FAILURES]
    if not unfinished or exit_ == Exit.DONE:
        return data
    root, stopped = unfinished[0]
    step = stopped.result.stop_advice.next_step
    kind, message = _FAILURES[stopped.stop], stopped.result.why_stopped
    failure = CommandFailure(
        kind, message, exit_, root / stopped.file, step.command if step else None
    )
    return data | failure.json()


def show_results(
    first: Pending, results: Sequence[BatchResult], asked: RowsAsked, as_json: bool, quiet: bool
) -> Exit:
    """Prints the results of the batches that one command ran, and returns its exit code."""
    root = first.setup.scenario.root
    if quiet and not as_json:
        _say_why_void(results)
    with closing(Store(root, create=False)) as store:
        presenters = [presenter_of(_as_doubted_today(root, x), store, asked) for x in results]
        printout = presenters[0].printout(presenters, regraded=not first.starts_runs)
        return show(printout, as_json, quiet, [(root, result.batch) for result in results])


def _say_why_void(results: Sequence[BatchResult]) -> None:
    """Prints the warnings that a void result cites, where no others are printed."""
    for doubt in dict.fromkeys(x for result in results for x in result.conclusion.voided_by):
        say(f"Warning: {doubt}")


def show_rows(
    name: str | None, by: list[str], paging: Paging, as_json: bool, arm: str | None = None
) -> None:
    """Prints a stored batch again, with where its datasets fail."""
    with closing(Store(current_root(), create=False)) as store:
        batch, asked = _chosen(store, name), RowsAsked(by, paging.everything)
        if by and batch.design.grid and not arm:
            raise InputError(f"{batch.name} is a grid. Name the cell to split with `--arm`.")
        asked.check(column for row in input_rows.of_batch(store, batch.id) for column in row.cells)
        if arm and not arms_apart(batch):
            asked, arm = replace(asked, arm=arm_named(store, batch.name, arm).arm), None
        result = _as_doubted_today(current_root(), read_result(store, batch.id, arm))
        if not as_json:
            _say_why_void([result])
        show(BatchByBatch([presenter_of(result, store, asked)]), as_json, quiet=True, paging=paging)


def _as_doubted_today(root: Path, result: BatchResult) -> BatchResult:
    """Prints and adds the notebook's doubts on a batch that earlier rules decided."""
    batch = result.batch
    if batch.design.rules == RULES:
        return result
    latest = [each for each in notebook.read(root).finding if each.uid == batch.uid][-1:]
    doubts = [x for finding in latest for x in finding.doubts if x.kind == "earlier_rules"]
    for doubt in doubts:
        say(f"Warning: {doubt}")
    batch.result.doubts.extend(doubts)
    return replace(result)  # A copy draws its conclusion afresh.


def _chosen(store: Store, name: str | None) -> Batch:
    """The named batch, or else the latest that has rows."""
    if name:
        batch = batch_named(store, name)
    elif latest := next(filter(_has_rows, batches.select(store)[::-1]), None):
        batch = latest
    else:
        raise InputError(f"No batch here has run {_ROWS}. Start one with `workbench measure`.")
    if not _has_rows(batch):
        raise InputError(f"{batch.name} did not run {_ROWS}. Run `workbench` to read its runs.")
    batch.refuse_if_alive()
    return batch


def _has_rows(batch: Batch) -> bool:
    return any(case.rows or case.group for case in batch.design.cases)
