"""The first rows that failed, each in a few short lines, for whatever room a panel has left."""

from collections.abc import Iterator

from workbench.common.text import count, one_line
from workbench.evidence.design import ArmName
from workbench.pages.parts import Heading, Quoted
from workbench.procedures.cases import CaseResult
from workbench.procedures.presenting.checks import failure_said
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import RowResult, counted_rows, failed_checks
from workbench.store import search
from workbench.store.database import Store

_MOST_ROWS, _CHECKS_OF_A_ROW, _CHARS = 30, 3, 300


def failing_rows(store: Store, result: BatchResult, case: CaseResult) -> Iterator[Heading | Quoted]:
    """A heading, and then the rows that failed, or with two arms those that got worse.

    Rows that fail the worst check come first. Held-back rows are neither listed nor counted.
    """
    rows = counted_rows(store, result, case)
    tested, is_compared = rows.arms[-1], len(rows.arms) > 1
    listed = rows.worsened if is_compared else rows.failing(tested)
    if not listed:
        return
    worst = next(iter(case.checks), "")
    listed.sort(key=lambda row: not row.fails(tested, worst))
    said = f"{count(len(listed), 'row')} {'got worse' if is_compared else 'failed'}"
    yield Heading(said, "besides any held back" if rows.held_back else "")
    for row in listed[:_MOST_ROWS]:
        reasons = ((f"  {line}", "quiet") for line in _why(store, row, tested, case))
        yield Quoted([(one_line(row.row.text, _CHARS), ""), *reasons])


def _why(store: Store, row: RowResult, arm: ArmName, case: CaseResult) -> Iterator[str]:
    """The checks that one of its runs failed, the worst first, or else that run's reply."""
    if not (run := row.example(arm, "fail")):
        return
    failed = failed_checks(store, row, run)
    names = [name for name in case.checks if name in failed]
    for name in names[:_CHECKS_OF_A_ROW]:
        yield f"{one_line(name, 40)}: {failure_said(failed[name])}"
    if len(names) > _CHECKS_OF_A_ROW:
        yield f"and {count(len(names) - _CHECKS_OF_A_ROW, 'more check')}"
    if not names:
        reply = one_line(search.start_of_reply(store, run.id), _CHARS) or "(empty)"
        expected = row.row.expected
        yield f"expected {one_line(expected, 40)}, replied {reply}" if expected else reply
