"""Where a dataset or a `cases_file` passes and fails, read from the store for any view to show."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line
from workbench.evidence.design import ArmName, Outcome
from workbench.evidence.order import RowOrder
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult
from workbench.procedures.rows import RowResult, RowResults, Slice, answers_given, read_rows
from workbench.scenario.rows.reading import column_name
from workbench.store import runs
from workbench.store.batch_runs import Run, Tally
from workbench.store.database import Store

_GRADED: tuple[Outcome, ...] = ("pass", "fail")
_QUOTED_ROWS = 100


@dataclass(frozen=True)
class RowsAsked:
    """What a person asked to see of the rows."""

    by: Sequence[str] = ()  # Columns to give pass rates by, in place of the categories.
    everything: bool = False

    def check(self, columns: Iterable[str]) -> None:
        """Raises InputError if `by` names a column that is not among these."""
        known = dict.fromkeys(columns)
        for name in self.by:
            if not known:
                raise InputError(
                    "`--by` needs a case with a `dataset` or a `cases_file`, run on more than one "
                    "row. Leave it out."
                )
            if column_name(name) not in known:
                hint = suggest(column_name(name), [one_line(x, 40) for x in known], "columns")
                raise InputError(f"The rows have no column `{name}`, which `--by` names. {hint}")


USUAL_ROWS = RowsAsked()


@dataclass(frozen=True)
class Example:
    """A row, with a reply of each arm."""

    result: RowResult
    runs: dict[ArmName, int]
    replies: dict[ArmName, str]


@dataclass(frozen=True)
class Breakdown:
    """Where one dataset or `cases_file` passes and fails.

    Every figure here is of the runs that the verdict rests on, so that all of them agree.
    """

    batch: str
    asked: RowsAsked
    case: CaseResult
    rows: RowResults
    later: int  # Runs that are not counted because they came after the verdict.
    unpaired: int  # Graded runs that are not counted because the other arm's was not graded.
    slices: dict[str, list[Slice]]  # By column.
    answers: dict[ArmName, dict[str, Counter[str]]]  # By the expected answer.
    # The first few rows that got worse, and that failed in the arm under test.
    worsened: list[Example]
    failing: list[Example]
    worst: list[Example]  # By the metric, in the arm under test.

    @property
    def tested(self) -> ArmName:
        return self.rows.arms[-1]

    @property
    def rows_graded(self) -> int:
        return sum(each.count(self.tested)[1] > 0 for each in self.rows.rows)

    @property
    def repeated(self) -> bool:
        return any(each.count(self.tested)[1] > 1 for each in self.rows.rows)


Breakdowns = dict[str, Breakdown]  # By the name of the case or total.


def read_breakdowns(store: Store, result: BatchResult, asked: RowsAsked) -> Breakdowns:
    with_rows = (case for case in result.as_written if case.design.rows)
    return {case.name: _breakdown(store, result, case, asked) for case in with_rows}


def counted_rows(store: Store, result: BatchResult, case: CaseResult) -> RowResults:
    """The rows alone, with the runs that a breakdown counts."""
    rows = read_rows(store, result, case)
    if not case.counted:
        return rows
    return _paired(_in_time(result, case, rows), by_place=not case.is_total)


def _breakdown(store: Store, result: BatchResult, case: CaseResult, asked: RowsAsked) -> Breakdown:
    rows, later, unpaired = read_rows(store, result, case), 0, 0
    if case.counted:
        in_time = _in_time(result, case, rows)
        paired = _paired(in_time, by_place=not case.is_total)
        later = sum(tally.outcomes.total() for tally in case.arms.values()) - _runs_in(in_time)
        unpaired = _runs_in(in_time) - _runs_in(paired)
        rows, case = paired, replace(case, arms={arm: _tally(paired, arm) for arm in rows.arms})
    columns = rows.categories
    if asked.by:
        columns = [each for each in map(column_name, asked.by) if each in rows.columns]
    most = None if asked.everything else _QUOTED_ROWS
    failing = sorted(rows.failing(rows.arms[-1]), key=lambda x: x.count(rows.arms[-1])[0])
    return Breakdown(
        result.batch.name,
        asked,
        case,
        rows,
        later,
        unpaired,
        {column: rows.by_column(column) for column in columns},
        {arm: answers_given(store, rows, arm) for arm in rows.arms},
        [_example(store, each) for each in rows.worsened[:most]],
        [_example(store, each) for each in failing[:most]],
        [_example(store, each) for each in rows.worst_by_metric(rows.arms[-1])[:most]],
    )


def _in_time(result: BatchResult, case: CaseResult, rows: RowResults) -> RowResults:
    """The rows without the runs that the verdict did not wait for."""
    places = case.decision.seen + case.decision.skipped
    if not case.is_total:
        return _only(rows, lambda _row, _turn, run: (run.place or 0) < places)
    names = [each.name for each in result.cases if each.design.group == case.name]
    order = RowOrder(result.batch.design.seed, len(names))
    turns = Counter(names[order.row_at(place)] for place in range(places))
    return _only(rows, lambda row, turn, _run: turn < turns[row.row.case])


def _paired(rows: RowResults, *, by_place: bool) -> RowResults:
    """The rows without the graded runs whose partner in the other arm has no grade."""

    def pair_of(turn: int, run: Run) -> int | None:
        return run.place if by_place else turn

    graded = Counter(
        (row.row.case, pair_of(turn, run))
        for row in rows.rows
        for series in row.runs.values()
        for turn, (run, outcome) in enumerate(series)
        if outcome in _GRADED
    )

    def keep(row: RowResult, turn: int, run: Run) -> bool:
        seen = run.observation(row.row.case)
        whole = graded[row.row.case, pair_of(turn, run)] >= len(rows.arms)
        return whole or bool(seen and seen.dropped)

    return _only(rows, keep)


def _only(rows: RowResults, keep: Callable[[RowResult, int, Run], bool]) -> RowResults:
    """The rows with the runs to keep. `keep` also gets a run's turn among those of its arm."""
    kept = []
    for row in rows.rows:
        series = {
            arm: [each for turn, each in enumerate(its) if keep(row, turn, each[0])]
            for arm, its in row.runs.items()
        }
        if any(series.values()):
            kept.append(replace(row, runs=series))
    return RowResults(rows.arms, kept)


def _runs_in(rows: RowResults) -> int:
    return sum(len(series) for row in rows.rows for series in row.runs.values())


def _tally(rows: RowResults, arm: ArmName) -> Tally:
    return Tally.of_runs((run, row.row.case) for row in rows.rows for run, _ in row.runs[arm])


def _example(store: Store, row: RowResult) -> Example:
    """A failure of the arm under test, and a pass of the other if it has one."""
    *others, tested = row.runs
    chosen = {arm: row.example(arm, "pass") for arm in others}
    chosen[tested] = row.example(tested, "fail")
    numbers = {arm: run.id for arm, run in chosen.items() if run}
    return Example(row, numbers, {arm: runs.get(store, n).reply for arm, n in numbers.items()})
