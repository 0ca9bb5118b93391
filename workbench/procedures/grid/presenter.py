"""How a grid is told: the choice, and then one table of its cells."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from workbench.common.text import count
from workbench.notebook.entries import CellFinding
from workbench.pages.parts import Paragraph, Part, Toned
from workbench.procedures.arm_table import ArmTable
from workbench.procedures.cases import CaseResult
from workbench.procedures.grid.recorded import cost_of, table_of_cells
from workbench.procedures.grid.result import GridResult
from workbench.procedures.phrases import points
from workbench.procedures.presenting.as_json import Json
from workbench.procedures.presenting.panel import READ_THE_RUNS, Offers
from workbench.procedures.presenting.presenter import Presenter


class GridPresenter(Presenter):
    result: GridResult

    def table(self) -> ArmTable:
        return table_of_cells(self.result.cells, self.batch.id, self._caption())

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        table = self.table()
        # A cell's name tells its values, and a terminal has no room to say them twice.
        caption = [Toned(table.caption, "quiet")] if table.caption else []
        yield Paragraph([table.rows(settings=()), *caption])

    def closing(self) -> list[Part]:
        cell = self.result.choice or self.result.cells[0]
        command = "rows" if any(x.rows or x.group for x in self.batch.design.cases) else "show"
        words = f"workbench {command} {self.batch.of_cell(cell.name).as_arguments}"
        return [*self.notes(), Toned(f"To look at one cell: {words}", "quiet")]

    def findings(self) -> Json:
        result, oldest = self.result, self._oldest()
        return super().findings() | {
            "grid": list(map(_cell_json, result.cells)),
            "choice": result.choice.name if result.choice else None,
            "max_drop": self.batch.design.max_drop,
            "reused": result.details.reused,
            "reused_since": oldest and oldest.isoformat(timespec="seconds"),
        }

    def headline(self) -> Toned:
        if choice := self.result.choice:
            early = ", stopped early" if self.result.stopped_early else ""
            return Toned(f"Choice: {choice.name}{early}", "supported")
        return Toned(self.result.headline(), "unclear")

    def notes(self) -> list[Toned]:
        if not (oldest := self._oldest()):
            return []
        days = (datetime.fromtimestamp(self.batch.created, UTC) - oldest).days
        age = f"up to {count(days, 'day')} old" if days > 0 else "less than a day old"
        said = f"Reused {count(self.result.details.reused, 'stored run')}, {age}."
        return [Toned(f"{said} `measure --fresh` reuses none.", "quiet")]

    def offers(self) -> Offers:
        return Offers(next_step=READ_THE_RUNS, without_hypothesis=READ_THE_RUNS)

    def _oldest(self) -> datetime | None:
        oldest = self.result.details.oldest
        return datetime.fromtimestamp(oldest, UTC) if oldest else None

    def _caption(self) -> str:
        design, said = self.batch.design, []
        if self.batch.alive:
            return "The cells are ranked once the runs have ended."
        if not design.only_gathers:
            said.append(f"Compared on {self.result.extent}.")
        if any(cell.standing == "as_good" for cell in self.result.cells):
            drop = points(design.max_drop)
            said.append(f"As good: a drop of {drop} from every other cell is ruled out.")
        if any(case.first_of_copies for case in design.cases if case.rows):
            said.append("Copies of a row count once as evidence.")
        if held_back := sum(case.rows_held_back for case in design.cases):
            said.append(f"It left {count(held_back, 'held-back row')} for a test of the choice.")
        if self.batch.spend.notional:
            said.append("Dollars are notional.")
        return " ".join(said)


def _cell_json(cell: CellFinding) -> Json:
    return cell.model_dump() | {"cost_per_run_usd": cost_of(cell)}
