"""What the commands that only read do: `plan`, `notebook` and `ledger`."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from workbench.cli.output import WHOLE, print_json, print_lines
from workbench.cli.paging import Paging
from workbench.engine.specification import Options
from workbench.investigation.planning.plan import Plan, plan_file
from workbench.investigation.state import read_investigation
from workbench.pages.terminal import text
from workbench.report.notebook import ledger_json, ledger_lines, notebook_json, notebook_lines
from workbench.report.plan import plan_json, plan_rows


def show_plan(file: Path, options: Options, as_json: bool) -> None:
    plan = asyncio.run(plan_file(file, options))
    return print_json(plan_json(plan)) if as_json else print_lines(_plan_lines(plan))


def show_notebook(root: Path, as_json: bool, paging: Paging = WHOLE) -> None:
    found = read_investigation(root)
    if as_json:
        print_json(notebook_json(found), paging)
    else:
        print_lines(notebook_lines(found), paging)


def show_ledger(root: Path, as_json: bool, paging: Paging = WHOLE) -> None:
    found = read_investigation(root)
    if as_json:
        print_json(ledger_json(found), paging)
    else:
        print_lines(ledger_lines(found), paging)


def _plan_lines(plan: Plan) -> Iterator[RenderableType]:
    rows = Table.grid(padding=(0, 2))
    for label, sentence in plan_rows(plan):
        rows.add_row(Text(label, "dim"), text(sentence))
    yield rows
    for warning in plan.doubts:
        yield text(f"Warning: {warning}", "yellow")
