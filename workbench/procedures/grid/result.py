"""What a grid found: each cell's standing, and the one to ship."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.common.errors import Exit
from workbench.common.money import usd_per_thousand
from workbench.common.text import count
from workbench.notebook.entries import CellFinding
from workbench.procedures.cases import CaseResult
from workbench.procedures.grid.cells import ranked, so_far
from workbench.procedures.grid.recorded import choice_among, cost_of
from workbench.procedures.phrases import percent, points
from workbench.procedures.result import BatchResult, Ruling


@dataclass(frozen=True)
class GridDetails:
    """What a grid stores once it has ended, so that no view has to weigh its runs again."""

    cells: list[CellFinding] = field(default_factory=list)
    rows: int = 0
    reused: int = 0  # Runs that are copies of earlier batches'.
    oldest: float | None = None  # When the first of those was made.
    in_full: bool = False  # Every cell that is not broken made all its runs.


class GridResult(BatchResult):
    def case_results(self) -> list[CaseResult]:
        return []  # Each cell has its own, as a measurement of that arm.

    @cached_property
    def details(self) -> GridDetails:
        batch = self.batch
        if batch.alive:
            return GridDetails(so_far(batch.design, self.runs).cells)
        if (stored := batch.read("details", GridDetails)).cells and not self._was_killed:
            return stored
        found = ranked(batch.design, self.runs)
        return GridDetails(found.cells, found.rows)

    @cached_property
    def cells(self) -> list[CellFinding]:
        """Best first. A grid that is void or has no graders ranks none."""
        cells = self.details.cells
        if self.batch.alive or not (self._is_void or self.batch.design.only_gathers):
            return cells
        standing = None if self.batch.design.only_gathers else "unclear"
        unranked = {"standing": standing, "safe": False, "falls_in": None}
        return [cell.model_copy(update=unranked) for cell in cells]

    @property
    def choice(self) -> CellFinding | None:
        return choice_among(self.cells)

    @property
    def stopped_early(self) -> bool:
        """Whether a cell that works was stopped short."""
        return not (self.batch.ran_to_its_end or (self._broken_cells and self.details.in_full))

    @property
    def _broken_cells(self) -> list[str]:
        return [f"`{cell.name}`" for cell in self.cells if cell.broken]

    @property
    def _was_killed(self) -> bool:
        return self.batch.stop == "interrupted" and not self.batch.ended

    @property
    def _is_void(self) -> bool:
        """Whether it may rank no cell.

        A killed batch counts as void, since the checks that can void one were never made.
        """
        return bool(self.conclusion.voided_by) or self._was_killed

    def more_to_record(self) -> dict[str, Any]:
        return {"grid": self.cells, "choice": self.choice.name if self.choice else None}

    def rule(self) -> Ruling:
        has_graded = self.batch.design.only_gathers or any(cell.graded for cell in self.cells)
        return Ruling(Exit.DONE if self.batch.ran_to_its_end and has_graded else Exit.NO_ANSWER)

    def headline(self) -> str:
        batch, cells = self.batch, count(len(self.cells), "cell")
        if batch.alive:
            return f"Running {cells} on the same rows."
        if batch.design.only_gathers:
            return f"Gathered the replies of {cells}. With no graders, none is ranked."
        if self.conclusion.voided_by:
            return "No choice: the grid is void, for the reason that the warning gives."
        if self._was_killed:
            return "No choice: the grid was cut off."
        stopped = f"Stopped early, after {self.extent}. " if self.stopped_early else ""
        return stopped + " ".join(filter(None, [self._decision(), self._broken(), self._unsound()]))

    @property
    def extent(self) -> str:
        """What every cell has finished, such as "120 rows"."""
        on_rows = [bool(case.rows) for case in self.batch.design.cases if not case.only_gathers]
        if all(on_rows):
            return count(self.details.rows, "row")
        return f"{count(self.cells[0].graded + self.cells[0].dropped, 'run')} a cell"

    def _decision(self) -> str:
        best, choice = self.cells[0], self.choice
        margin = points(self.batch.design.max_drop)
        if best.standing != "best":
            return "No choice: no cell has enough graded runs."
        if not choice:
            return f"No choice: {self._why_none(best, margin)}."
        others = sum(cell.safe for cell in self.cells) - 1
        if choice is best:
            is_tied = any(
                x.passes * best.graded == best.passes * x.graded > 0 for x in self.cells[1:]
            )
            why = f"It {'tied for' if is_tied else 'did'} best, and no cell is {margin} better"
            if others:
                why += (
                    f". {count(others, 'other is', 'others are')} as good, at the same cost or more"
                )
            return f"Choice: {_told(choice)}. {why}."
        return (
            f"Choice: {_told(choice)}. It is the cheapest for which a drop of {margin} from the "
            f"best is ruled out. The best was {_told(best)}."
        )

    def _why_none(self, best: CellFinding, margin: str) -> str:
        if not any(cell.is_sound for cell in self.cells[1:]):
            return f"only {_told(best)} has enough graded runs"
        if best.falls_in:
            return f"{_told(best)} leads, but is clearly behind another cell in `{best.falls_in}`"
        return (
            f"the cells are not yet separated. {_told(best)} leads, but another may truly be "
            f"{margin} better"
        )

    def _broken(self) -> str:
        if not (names := self._broken_cells):
            return ""
        if len(names) == 1:
            return f"{names[0]} is broken, and was left out."
        return (
            f"{names[0]} and {count(len(names) - 1, 'other cell')} are broken, and were left out."
        )

    def _unsound(self) -> str:
        if not (broken := [x for x in self.cells if x.dropped and not (x.is_sound or x.broken)]):
            return ""
        first = broken[0]
        more = f" The same goes for {count(len(broken) - 1, 'other cell')}." * (len(broken) > 1)
        return (
            f"`{first.name}` cannot win: {first.dropped:,} of its "
            f"{count(first.graded + first.dropped, 'run')} broke or gave no signal.{more}"
        )


def _told(cell: CellFinding) -> str:
    cost = cost_of(cell)
    price = f", {usd_per_thousand(cost)} per 1,000 runs" if cost else ""
    ungraded = f" with {cell.dropped:,} ungraded as failures" * bool(cell.dropped)
    return f"`{cell.name}` ({percent((cell.passes, cell.graded + cell.dropped))}{ungraded}{price})"
