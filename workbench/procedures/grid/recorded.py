"""The table of a grid's cells and the choice among them, from a batch or from its finding."""

from collections.abc import Sequence
from decimal import Decimal

from workbench.notebook.entries import CellFinding, Finding
from workbench.procedures.arm_table import ArmLine, ArmTable, StoredArm


def choice_among(cells: Sequence[CellFinding]) -> CellFinding | None:
    """The cheapest cell that is safe. `cells` are best first, which settles equal costs."""
    safe = (cell for cell in cells if cell.safe)
    return min(safe, key=lambda cell: cell.cost_per_run_usd or 0, default=None)


def cost_of(cell: CellFinding) -> Decimal | None:
    return None if cell.cost_per_run_usd is None else Decimal(str(cell.cost_per_run_usd))


def table_of(finding: Finding, batch: int | None = None) -> ArmTable | None:
    """The grid that a finding records, if any. Give its `batch` if the runs are stored here."""
    return table_of_cells(finding.grid, batch) if finding.grid else None


def table_of_cells(cells: Sequence[CellFinding], batch: int | None, caption: str = "") -> ArmTable:
    choice = choice_among(cells)
    lines = [
        ArmLine(
            cell.name,
            cell.settings,
            cell.passes,
            cell.graded,
            (cell.interval[0], cell.interval[1]) if cell.interval else None,
            cost_of(cell),
            cell.seconds_per_run,
            cell.standing or "",
            _marks(cell, is_choice=cell is choice),
            None if batch is None else StoredArm(batch, cell.name),
        ).failing(cell.dropped)
        for cell in cells
    ]
    if any(line.ungraded for line in lines):
        caption = f"{caption} Ungraded runs count as failures.".strip()
    chosen = choice.name if choice else None
    return ArmTable(lines, "Cell", choice=chosen, caption=caption, named_by_settings=True)


def _marks(cell: CellFinding, *, is_choice: bool) -> list[str]:
    marks = {
        "choice": is_choice,
        f"behind in {cell.falls_in}": cell.falls_in,
        "broken": cell.broken,
        f"{cell.dropped:,} ungraded": cell.dropped and not cell.broken,
    }
    return [mark for mark, has in marks.items() if has]
