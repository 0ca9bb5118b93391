"""Counts each cell's runs on the rows that all cells have finished, and ranks the cells."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from workbench.evidence.design import ArmName, CaseDesign, Design
from workbench.evidence.standings import Placing, RowCounts, standings
from workbench.notebook.entries import CellFinding
from workbench.procedures.finding import significant
from workbench.procedures.presenting.arms import rate_ends
from workbench.store.batch_runs import BatchRuns, Run, Tally

# An input, and a row of it. On one input, each run stands as a row of its own.
Row = tuple[str, int]


@dataclass(frozen=True)
class CellResults:
    cells: list[CellFinding] = field(default_factory=list)  # Best first.
    rows: int = 0  # Those that the standings rest on.
    in_full: bool = False  # Every cell that is not broken made all its runs.


def ranked(design: Design, runs: BatchRuns, broken: Collection[ArmName] = ()) -> CellResults:
    """Every cell's figures and standing. Of cells that did equally well, the cheaper leads.

    The `broken` cells come last, with the runs that they made, and are compared with none.
    """
    last = [
        cell.model_copy(update={"standing": "unclear", "broken": True})
        for cell in (so_far(design, runs).cells if broken else ())
        if cell.name in broken
    ]
    working = [arm for arm in design.arms if arm not in broken]
    shared = _SharedRuns(design, runs, working)
    cells = {arm: shared.cell(arm) for arm in working}
    by_cost = sorted(cells, key=lambda arm: cells[arm].cost_per_run_usd or 0)
    places: Mapping[ArmName, Placing] = standings(
        {arm: shared.counts(arm) for arm in by_cost},
        design.max_drop,
        design.alpha,
        in_full=shared.is_all,
        cases={name: sorted(rows) for name, rows in shared.rows_by_case.items()},
        unit_of=shared.unit_of,
    )
    placed = [
        cells[arm].model_copy(update={"standing": x.rank, "safe": x.safe, "falls_in": x.falls_in})
        for arm, x in places.items()
    ]
    return CellResults(placed + last, len(shared.unit_of), shared.is_all)


def so_far(design: Design, runs: BatchRuns) -> CellResults:
    """The figures of a running grid, in the file's order. It is quick, and ranks nothing."""
    cells = []
    for arm in design.arms:
        tallies = {case.name: runs.tally(case, arm) for case in design.cases}
        units = sum(_units_in(case, tallies[case.name].count[1]) for case in design.cases)
        cells.append(_cell(design, arm, tallies, units))
    return CellResults(cells)


def _is_ranked_on(case: CaseDesign) -> bool:
    return not (case.only_gathers or case.in_a_prompt)


def _units_in(case: CaseDesign, graded: int) -> int:
    return min(graded, len(case.units_run)) if case.rows else graded


def _cell(design: Design, arm: ArmName, tallies: Mapping[str, Tally], units: int) -> CellFinding:
    """One cell's figures.

    `tallies` is by case. Cases with one input share their runs, which cost only once.
    """
    paid = Tally.of_all({case.input: tallies[case.name] for case in design.cases}.values())
    by_case: dict[str, Counter[str]] = defaultdict(Counter)
    for case in (case for case in design.cases if _is_ranked_on(case)):
        by_case[case.group or case.name].update(tallies[case.name].outcomes)
    total = sum(by_case.values(), Counter[str]())
    passes, graded = total["pass"], total["pass"] + total["fail"]
    cost, seconds = paid.cost_per_run, paid.mean_seconds
    counts = {name: [x["pass"], x["pass"] + x["fail"]] for name, x in by_case.items()}
    return CellFinding(
        name=arm,
        values=dict(design.grid[arm]),
        settings=dict(design.cell_settings[arm]),
        passes=passes,
        graded=graded,
        dropped=total.total() - graded,
        interval=[round(x, 4) for x in rate_ends((passes, graded), units)] if graded else None,
        cost_per_run_usd=None if cost is None else float(f"{cost:.10g}"),
        seconds_per_run=seconds and significant(seconds),
        cases=counts if len(counts) > 1 else {},
    )


class _SharedRuns:
    """The runs at the places that every cell has finished. A stop may leave one half done."""

    def __init__(self, design: Design, runs: BatchRuns, arms: Sequence[ArmName]) -> None:
        self._design = design
        self._runs: dict[tuple[str, ArmName], list[Run]] = {}  # By case and arm.
        self._rows_of: dict[str, list[int]] = {}  # By graded case, the number of each run's row.
        self.is_all = True  # Whether those are all the runs that were planned.
        self.rows_by_case: dict[str, set[int]] = defaultdict(set)  # As the file names its cases.
        rows: dict[Row, int] = {}
        units: dict[Row, int] = {}
        unit_of: dict[int, int] = {}
        for case in design.cases:
            placed = {arm: _finished(runs, case, arm) for arm in arms}
            places = sorted(set.intersection(*map(set, placed.values())))
            self.is_all &= len(places) >= design.runs_for(case)
            for arm, its in placed.items():
                self._runs[case.name, arm] = [its[place] for place in places]
            if not _is_ranked_on(case):
                continue
            own = [placed[arms[0]][at].row or 0 for at in places] if case.rows else places
            numbers = [rows.setdefault((case.input, row), len(rows)) for row in own]
            self._rows_of[case.name] = numbers
            self.rows_by_case[case.group or case.name].update(numbers)
            for row, number in zip(own, numbers, strict=True):
                first = case.first_of_copies.get(row, row) if case.rows else row
                unit_of[number] = units.setdefault((case.input, first), len(units))
        self.unit_of, self.units = list(unit_of.values()), len(units)

    def cell(self, arm: ArmName) -> CellFinding:
        tallies = {
            case.name: Tally.of_runs((run, case.name) for run in self._runs[case.name, arm])
            for case in self._design.cases
        }
        return _cell(self._design, arm, tallies, self.units)

    def counts(self, arm: ArmName) -> RowCounts:
        passes, graded, runs = ([0] * len(self.unit_of) for _ in range(3))
        for case, rows in self._rows_of.items():
            for row, run in zip(rows, self._runs[case, arm], strict=True):
                seen = run.observation(case)
                assert seen
                passes[row] += seen.outcome == "pass"
                graded[row] += not seen.dropped
                runs[row] += 1
        return RowCounts(passes, graded, runs)


def _finished(runs: BatchRuns, case: CaseDesign, arm: ArmName) -> dict[int, Run]:
    """An arm's finished runs by their place, without errors that any arm would have had."""
    ended = (x for x in runs.series(case, arm) if x.counts and x.observation(case.name))
    kept = (run for run in ended if not run.excused)
    return {run.place or 0: run for run in kept} if case.rows else dict(enumerate(kept))
