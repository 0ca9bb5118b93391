"""A plan for a terminal. It stands apart because planning loads NumPy, which is slow."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from workbench.investigation.planning.plan import Plan
from workbench.report.plan import plan_rows
from workbench.report.terminal import text


def plan_lines(plan: Plan) -> Iterator[RenderableType]:
    rows = Table.grid(padding=(0, 2))
    for label, sentence in plan_rows(plan):
        rows.add_row(Text(label, "dim"), text(sentence))
    yield rows
    for warning in plan.doubts:
        yield text(f"Warning: {warning}", "yellow")
